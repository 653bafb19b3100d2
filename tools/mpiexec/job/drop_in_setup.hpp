#pragma once

#include "mpiexec/util/env_vars.hpp"

namespace weir::mpiexec {

/// Takes an enclosing job's audit module out of a rank's LD_AUDIT. If `enabled`, adds this installation's module, so
/// that every process of the rank that asks for MPICH's, MVAPICH's or Intel MPI's library gets Weir's.
void set_up_drop_in(EnvVars& variables, bool enabled);

}  // namespace weir::mpiexec
