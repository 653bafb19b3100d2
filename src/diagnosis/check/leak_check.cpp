#include "diagnosis/check/checks.hpp"
#include "diagnosis/deadlock/rank_state.hpp"
#include "diagnosis/diagnosis_observer.hpp"

namespace weir::diagnosis {

void report_leaks(RankReport& report) {
    constexpr std::size_t max_listed = 16;
    report_labelled_messages(report, max_listed);

    std::map<std::tuple<introspection::CallSite, std::string_view, std::string_view>, Count> leaks;
    DiagnosisObserver::of_this_process().for_each_tracked(
        [&](const char* noun, const char* call, introspection::CallSite call_site) {
            ++leaks[{call_site, noun, call}];
        });
    std::size_t listed = 0;
    Count unlisted = 0;
    for (const auto& [creation, count] : leaks) {
        const auto& [call_site, noun, call] = creation;
        if (++listed > max_listed) {
            unlisted += count;
        } else {
            report.add(LineKind::leak, "leak", text("{} {}{} from {}", count, noun, count == 1 ? "" : "s", call),
                       "made at " + introspection::call_site_text(call_site));
        }
    }
    if (unlisted > 0) report.add(LineKind::leak, "leak", text("{} more handles", unlisted));
}

std::string leaks_warning(std::string_view reports, int ranks) {
    const std::string lines = merged_lines(lines_of_kind(reports, LineKind::unreceived, ranks)) +
                              merged_lines(lines_of_kind(reports, LineKind::leak, ranks));
    if (lines.empty()) return "";
    return text(
        "weir: warning: WEIR_CHECK found what the program left behind at MPI_Finalize\n{}"
        "  try:   receive every message, complete or free every request, and free every handle\n",
        lines);
}

}  // namespace weir::diagnosis
