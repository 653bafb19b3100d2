#pragma once

#include <chrono>
#include <optional>

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/process/descendants.hpp"
#include "mpiexec/util/poller.hpp"

namespace weir::mpiexec {

/// Watches the processes that ranks have left running when a job ends by itself. A working process, such as a `gzip` of
/// the results, is waited for. Idle processes, such as monitors and daemons, would never end, and are killed.
class StrayProcessMonitor {
public:
    /// `descendants` must outlive the monitor. `limit` is how long the processes may go on working.
    StrayProcessMonitor(const Descendants& descendants, std::chrono::seconds limit);

    /// Returns a warning or a failure, once, if the monitor had to kill a process.
    [[nodiscard]] std::optional<ControlMessage> watch(Poller& poller);
    /// While the job is stopped, nothing counts as idle and the limit does not run.
    void set_stopped(bool stopped) { stopped_ = stopped; }

private:
    struct Sample {
        /// The name of an active process if there is one, or else of the one with the most processor time.
        std::string name;
        /// Whether any process has worked since the previous sample.
        bool working = false;
    };

    /// Returns nothing if no process is left.
    [[nodiscard]] std::optional<Sample> take_sample();

    const Descendants& descendants_;
    std::chrono::seconds limit_;
    std::chrono::seconds waited_{};
    TimePoint next_sample_;
    std::chrono::milliseconds processor_time_{};
    bool stopped_ = false;
};

}  // namespace weir::mpiexec
