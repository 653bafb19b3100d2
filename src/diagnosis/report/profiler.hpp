#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "diagnosis/report/job_summary.hpp"
#include "p2p/deadlock/deadlock_monitor.hpp"

namespace weir::diagnosis {

/// Measures one rank for WEIR_REPORT, in a fixed amount of memory.
class Profiler {
public:
    explicit Profiler(int ranks);

    /// `on_enter` and `on_leave` must be called only for a thread's outermost MPI call.
    void on_enter(const CallInfo& call, os::Nanoseconds now);
    void on_leave(os::Nanoseconds now);
    void on_wait_begins(p2p::WaitRecord& wait);
    void on_wait_ends(const p2p::WaitRecord& wait);
    void on_send(const p2p::SendRequest& send);

    /// The calling thread's unfinished call and wait are counted up to now.
    void add_to_report(RankReport& report, const p2p::WaitRecord& wait) const;

private:
    using Sum = JobSummary::Sum;

    struct CommTraffic {
        std::string name;
        Sum sent;
    };
    /// Measures the time during which at least one thread is between `start` and `stop`.
    struct Stopwatch {
        int running = 0;
        os::Nanoseconds since = 0;
        os::Nanoseconds total = 0;

        void start(os::Nanoseconds now) { since = running++ == 0 ? now : since; }
        void stop(os::Nanoseconds now) { total += --running == 0 ? now - since : 0; }
        [[nodiscard]] os::Nanoseconds read(os::Nanoseconds now) const {
            return total + (running > 0 ? now - since : 0);
        }
    };

    void sample_unexpected();

    int ranks_per_cell_;
    os::Nanoseconds started_ = os::now();
    Stopwatch in_mpi_;
    Stopwatch waiting_;
    os::Nanoseconds polling_ = 0;
    std::unordered_map<const char*, Sum> calls_;
    std::vector<Sum> sent_;
    std::vector<os::Nanoseconds> waited_for_;
    std::map<p2p::Context, CommTraffic> by_context_;
    Count peak_memory_ = 0;

    Count next_sample_at_ = 1;
    /// The peaks of one sender's unexpected messages at this rank, and of this rank's backlog for one receiver.
    int peak_sender_ = -1;
    Sum peak_unexpected_;
    int peak_receiver_ = -1;
    Count peak_backlog_ = 0;
};

}  // namespace weir::diagnosis
