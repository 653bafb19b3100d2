#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace weir::mpiexec {

/// What the supervisor and its agents tell each other, a line each.
struct Notice {
    enum class Kind {
        // Up, to the supervisor.
        request,  ///< `rank` sent the PMI line `words`.
        ended,    ///< `rank` ended, and `number` is its status from waitpid.
        failed,   ///< An agent cannot go on: `number` is the job's status, and `words` the cause and advice.
        // Down, to the ranks.
        reply,            ///< `words` is a PMI line for `rank`.
        signal,           ///< Every rank is to get the signal `number`.
        terminal_signal,  ///< Likewise, but the terminal has already sent it to its process group.
    };

    Kind kind;
    int rank = 0;
    int number = 0;
    std::string words;

    [[nodiscard]] std::string line() const;
    static Notice from_line(std::string_view line);
};

using NoticeListener = std::function<void(const Notice&)>;

struct Failure;
Notice notice_of(const Failure& failure);
Failure failure_in(const Notice& notice);

}  // namespace weir::mpiexec
