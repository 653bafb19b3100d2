#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fields.hpp"
#include "base/text.hpp"

// What the ranks tell rank 0: lines of fields, with tabs between them.
namespace weir::diagnosis {

/// What a line is about. The comments give the fields that follow the topic and the rank.
enum class Topic : char {
    process = 'p',      ///< host, process id
    wait = 'w',         ///< words, place, the rank waited for or -1
    finalizing = 'f',   ///<
    doubt = 'd',        ///< why its wait proves nothing
    starved = 's',      ///< one line on why a send gets no room
    unreceived = 'u',   ///< words, place, whether it nearly matches
    epoch = 'e',        ///< words
    collective = 'c',   ///< context, its number there, call, communicator, generic call
    collectives = 'k',  ///< context, how many it has begun there
    leak = 'l',         ///< words, place
    times = 't',        ///< host, elapsed, in MPI, waiting
    memory = 'm',       ///< peak, budget, peak of the process
    call = 'a',         ///< name, count, time
    traffic = 'x',      ///< the receivers' cell, messages, bytes
    channel = 'n',      ///< name, messages, bytes
    waited = 'y',       ///< first rank of those waited for, time
    flood = 'o',        ///< sender, messages, bytes
    held_back = 'h',    ///< receiver, messages
};

/// One rank's lines.
class Account {
public:
    explicit Account(int rank) : rank_(rank) {}

    template <class... Fields>
    void add(Topic topic, const Fields&... fields) {
        lines_ += text("{}\t{}", static_cast<char>(topic), rank_);
        (add_field(text("{}", fields)), ...);
        lines_ += '\n';
    }

    [[nodiscard]] const std::string& lines() const { return lines_; }

private:
    void add_field(std::string_view field);

    int rank_;
    std::string lines_;
};

/// One line, as rank 0 reads it. A field that is missing is empty.
struct Entry {
    int rank;
    std::string_view fields;

    [[nodiscard]] std::string words(int index) const;
    [[nodiscard]] Count number(int index) const { return number_in<Count>(words(index)).value_or(0); }
};

/// The lines of a topic, in the order of their ranks, which are below `ranks`.
std::vector<Entry> entries(std::string_view lines, Topic topic, int ranks);

/// Lines such as "ranks 0-3 wait in ...", from entries whose words start with a verb that ends in "s", and whose second
/// field is a place or empty.
std::string sentences(const std::vector<Entry>& entries);

}  // namespace weir::diagnosis
