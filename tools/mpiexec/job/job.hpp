#pragma once

#include <string>
#include <vector>

#include "mpiexec/job/program.hpp"
#include "mpiexec/placement/cpu_binding.hpp"

namespace weir::mpiexec {

/// What one host is to start of a job.
struct Job {
    /// Finds the programs and their folders, so that what is missing is named once, before any rank starts.
    Job(JobPlan whole_plan, const LaunchEnv& launch_env, const LocalHost& local_host);

    [[nodiscard]] ProgramCursor programs() const { return {plan, launch_env, local_host}; }
    /// Its index in `ranks`.
    [[nodiscard]] std::size_t local_rank(int rank) const;

    JobPlan plan;
    const LaunchEnv& launch_env;
    const LocalHost& local_host;
    /// Those on this host, in rising order.
    std::vector<int> ranks;
    /// Ranks take these in turn. Empty if they are not bound.
    std::vector<CpuSet> cpu_sets;
};

}  // namespace weir::mpiexec
