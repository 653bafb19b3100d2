#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/core/text.hpp"
#include "base/core/text_fields.hpp"

// The format in which ranks send their state to rank 0: lines of tab-separated fields.
namespace weir::diagnosis {

/// What a line is about. The comments list the fields that follow the kind and the rank. A "sentence" is three fields:
/// a verb in the plural, the text after the verb, and a call site, which may be empty.
enum class LineKind : char {
    process = 'p',           ///< host, process id
    wait = 'w',              ///< sentence, the awaited rank or -1
    finalizing = 'f',        ///< no fields
    inconclusive = 'd',      ///< why the rank's wait proves no deadlock
    no_buffer_space = 's',   ///< one line on why a send cannot be buffered
    unreceived = 'u',        ///< sentence, whether the message nearly matches an awaited receive
    epoch = 'e',             ///< sentence
    collective = 'c',        ///< context, number, call, communicator, generic call, whether on MPI_COMM_WORLD
    collective_count = 'k',  ///< context, how many collectives the rank has begun on the context
    leak = 'l',              ///< sentence
    totals = 't',            ///< the members of JobSummary::Rank
    call = 'a',              ///< name, count, time
    traffic = 'x',           ///< the receivers' cell, messages, bytes
    communicator = 'n',      ///< name, messages, bytes
    peak_unexpected = 'o',   ///< sender, messages, bytes
    peak_backlog = 'h',      ///< receiver, messages
};

/// Builds one rank's lines.
class RankReport {
public:
    explicit RankReport(int rank) : rank_(rank) {}

    template <class... Fields>
    void add(LineKind kind, const Fields&... fields) {
        lines_ += text("{}\t{}", static_cast<char>(kind), rank_);
        (add_field(text("{}", fields)), ...);
        lines_ += '\n';
    }

    [[nodiscard]] const std::string& lines() const { return lines_; }

private:
    void add_field(std::string_view field);

    int rank_;
    std::string lines_;
};

/// One line as rank 0 reads it. A missing field reads as empty, or as zero.
struct ReportLine {
    int rank;
    std::string_view fields;

    [[nodiscard]] std::string field(int index) const;
    [[nodiscard]] Count number(int index) const { return parse_number<Count>(field(index)).value_or(0); }
};

/// The lines of one kind, sorted by rank. Lines whose rank is not below `ranks` are dropped.
std::vector<ReportLine> lines_of_kind(std::string_view lines, LineKind kind, int ranks);

/// Joins the equal sentences of several ranks into lines such as "ranks 0-3 wait in ...".
std::string merged_lines(const std::vector<ReportLine>& entries);

}  // namespace weir::diagnosis
