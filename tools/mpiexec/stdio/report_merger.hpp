#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::mpiexec {

/// The reports that ranks hand to mpiexec in place of printing them, so that what many say is printed once. Free of
/// I/O.
///
/// A report comes in lines of "cmd=say text=PIECE", which get no reply. It ends with whatever else the rank
/// does next. It holds `ranks_placeholder` where the names of its ranks belong.
class ReportMerger {
public:
    static constexpr std::string_view command = "cmd=say ";
    static constexpr char ranks_placeholder = '\x01';

    struct Reporter {
        int job = 0;
        int rank = 0;
        std::string host;
    };

    void add(const Reporter& reporter, std::string_view line);
    /// Ends the rank's report. Returns whether it had said anything.
    bool finish(int job, int rank);
    void finish_all();

    [[nodiscard]] bool has_unfinished() const { return !unfinished_.empty(); }
    /// The reports that are whole, in the order in which they first came.
    std::string take();

private:
    struct Instance {
        Reporter reporter;
        /// A hash of its report, but for addresses.
        std::size_t fingerprint = 0;
    };

    /// Reports that differ only in their numbers.
    struct ReportClass {
        int job = 0;
        std::string pattern;
        /// That of the lowest rank, which is the first of `instances`.
        std::string report;
        std::vector<Instance> instances;

        [[nodiscard]] std::string lines() const;
    };

    void merge(Reporter reporter, std::string report);

    /// By job and rank.
    std::map<std::pair<int, int>, std::pair<Reporter, std::string>> unfinished_;
    std::vector<ReportClass> classes_;
    std::size_t dropped_ = 0;
};

}  // namespace weir::mpiexec
