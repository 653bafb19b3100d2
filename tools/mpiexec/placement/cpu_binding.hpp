#pragma once

#include <string>
#include <vector>

#include "base/cpu/topology.hpp"

namespace weir::mpiexec {

/// This process's affinity mask. Throws a JobFailure if the kernel refuses to give it.
cpu::CpuSet allowed_cpus();

/// One set for each core, socket or other object that -bind-to's `kind` names, within `allowed_cpus`. Empty for "none".
std::vector<cpu::CpuSet> binding_cpu_sets(const std::string& kind);

}  // namespace weir::mpiexec
