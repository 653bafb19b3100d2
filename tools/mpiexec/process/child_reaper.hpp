#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>

#include "base/core/count.hpp"
#include "mpiexec/util/job_failure.hpp"
#include "mpiexec/util/poller.hpp"

namespace weir::mpiexec {

/// Waits for this process's children, and finds out whether a limit is what killed one.
class ChildReaper {
public:
    struct ChildExit {
        pid_t process = 0;
        bool killed = false;
        /// As from `describe_exit`.
        JobFailure failure;
    };

    /// Waits for the child `wanted`, or with 0 for any, if it has ended.
    [[nodiscard]] std::optional<ChildExit> try_reap(pid_t wanted) const;
    void watch(Poller& poller);

private:
    /// How many processes the kernel has killed for their memory. It tells only root which ones.
    struct OomKills {
        std::optional<Count> in_cgroup;
        std::optional<Count> on_host;

        static OomKills count();
    };

    void explain_limit(JobFailure& failure, pid_t process, const rusage& usage) const;
    void explain_oom_kill(JobFailure& failure, const rusage& usage) const;

    /// A large process takes a while to die, and a kill from long ago is not this one. So both are kept moving.
    OomKills earlier_ = OomKills::count();
    OomKills recent_ = earlier_;
    TimePoint counted_at_ = Clock::now();
};

}  // namespace weir::mpiexec
