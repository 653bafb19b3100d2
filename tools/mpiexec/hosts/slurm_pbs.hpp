#pragma once

#include "mpiexec/hosts/host_list.hpp"
#include "mpiexec/util/env_vars.hpp"

namespace weir::mpiexec {

/// The hosts that Slurm or PBS gave to this process's batch job. Empty outside a batch job.
HostList allocated_hosts();
/// The hosts that a Slurm job's variables name. Throws a JobFailure for a malformed list.
HostList slurm_hosts(const EnvVars& variables);
/// Whether salloc or sbatch started this process, so that srun can add steps to its job.
bool is_in_slurm_job();

}  // namespace weir::mpiexec
