#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/core/count.hpp"
#include "mpiexec/cli/text_file.hpp"
#include "mpiexec/util/env_vars.hpp"

/// Lists of hosts as users and schedulers write them. The readers throw a JobFailure for what they cannot understand.
namespace weir::mpiexec {

/// Linux has no more process ids than this.
constexpr int max_ranks = 1 << 22;

/// Room for some consecutive ranks on one host.
struct HostSlots {
    std::string host;
    int count = 1;
};

/// Ranks fill it in order, and wrap round. A host may stand in it more than once.
using HostList = std::vector<HostSlots>;

/// As in "h1:4,h2".
HostList parse_hosts(std::string_view list);
HostList read_hostfile(const std::string& path);
HostList read_hostfile(const std::string& path, SizeQuota& quota);
/// The hosts that Slurm or PBS gave to the batch job that this process is in. Empty outside one.
HostList allocated_hosts();
/// The same, from a Slurm job's variables.
HostList slurm_hosts(const EnvVars& variables);
/// Whether salloc or sbatch started this process, so that srun can add steps to its job.
bool is_in_slurm_job();

Count count_slots(const HostList& hosts);
/// Throws a JobFailure for more than `max_ranks`.
void check_job_size(Count ranks);

bool is_host_name(std::string_view name);
std::string this_host_name();
/// It asks no name server, so an alias of this host passes for another host.
bool is_this_host(std::string_view name);

}  // namespace weir::mpiexec
