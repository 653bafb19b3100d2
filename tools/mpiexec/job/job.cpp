#include "mpiexec/job/job.hpp"

#include <algorithm>

#include "bootstrap/host_map.hpp"

namespace weir::mpiexec {

Job::Job(JobPlan whole_plan, const LaunchEnv& launch_env, const LocalHost& local_host)
    : plan(std::move(whole_plan)), launch_env(launch_env), local_host(local_host) {
    const bootstrap::HostMap hosts = bootstrap::HostMap::parse(plan.placement, plan.size).value();
    ProgramCursor cursor = programs();
    for (int rank = 0; rank < plan.size; ++rank) {
        if (hosts.host_of(rank) != local_host.host) continue;
        // Preparing the first also shows whether Weir's own files are there.
        if (cursor.advance_to(rank)) std::ignore = ranks.empty() ? cursor.prepare() : cursor.locate();
        ranks.push_back(rank);
    }
    if (!ranks.empty()) cpu_sets = binding_cpu_sets(plan.rank_options.bind_to);
    if (!cpu_sets.empty()) {
        std::rotate(cpu_sets.begin(), cpu_sets.begin() + static_cast<Count>(local_host.ranks_started % cpu_sets.size()),
                    cpu_sets.end());
    }
}

std::size_t Job::local_rank(int rank) const {
    return std::lower_bound(ranks.begin(), ranks.end(), rank) - ranks.begin();
}

}  // namespace weir::mpiexec
