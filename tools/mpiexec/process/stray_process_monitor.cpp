#include "mpiexec/process/stray_process_monitor.hpp"

#include <tuple>
#include <utility>

#include "base/core/text.hpp"

namespace weir::mpiexec {
namespace {

constexpr std::chrono::seconds sample_interval{1};
/// A daemon that wakes now and then uses less CPU time than this between two samples.
constexpr std::chrono::milliseconds min_cpu_time{50};

}  // namespace

StrayProcessMonitor::StrayProcessMonitor(const Descendants& descendants, std::chrono::seconds limit)
    : descendants_(descendants), limit_(limit), next_sample_(Clock::now() + sample_interval) {
    std::ignore = take_sample();
}

std::optional<ControlMessage> StrayProcessMonitor::watch(Poller& poller) {
    const TimePoint now = Clock::now();
    const bool due = now >= next_sample_;
    if (due) next_sample_ = now + sample_interval;
    poller.wake_at(next_sample_);
    const std::optional<Sample> sample = due && !stopped_ ? take_sample() : std::nullopt;
    if (!sample || (sample->working && (waited_ += sample_interval) < limit_)) return std::nullopt;

    descendants_.kill_all();
    const std::string action = text("killed \"{}\", which a rank had left running", sample->name);
    if (!sample->working) {
        return to_message(
            {exit_failure, action + ", and which was idle", "end it or wait for it in the program or its script"},
            ControlKind::warning);
    }
    return to_message({exit_failure,
                       text("{}, and which still worked {} s after the last rank", action, waited_.count()),
                       "wait for it in the program or its script, or raise -grace"});
}

std::optional<StrayProcessMonitor::Sample> StrayProcessMonitor::take_sample() {
    std::optional<ProcessState> busiest;
    std::chrono::milliseconds total{};
    for (const pid_t process : descendants_.list()) {
        const std::optional<ProcessState> state = state_of(process);
        if (!state) continue;
        total += state->processor_time;
        if (!busiest ||
            std::tie(state->active, state->processor_time) >= std::tie(busiest->active, busiest->processor_time)) {
            busiest = state;
        }
    }
    // The total falls when a process that has worked ends, and the next in its pipeline may be about to start.
    const bool worked = std::chrono::abs(total - std::exchange(processor_time_, total)) >= min_cpu_time;
    return busiest ? std::optional(Sample{busiest->name, busiest->active || worked}) : std::nullopt;
}

}  // namespace weir::mpiexec
