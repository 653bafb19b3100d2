#pragma once

#include <sched.h>

#include <array>
#include <string>
#include <vector>

namespace weir::mpiexec {

/// An affinity mask with room for the 8192 processors that Linux supports.
using CpuSet = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

CpuSet allowed_processors();

/// The processors of each core, socket or whatever `kind` names, as far as this process may use them.
/// Nothing for "none".
std::vector<CpuSet> binding_cpu_sets(const std::string& kind);

}  // namespace weir::mpiexec
