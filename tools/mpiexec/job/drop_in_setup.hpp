#pragma once

#include "mpiexec/util/env_vars.hpp"

namespace weir::mpiexec {

/// The full path of mpiexec. `advice` is for the JobFailure where that cannot be told.
std::string own_program(const char* advice);

/// Arranges that whichever process of a rank asks for MPICH's, MVAPICH's or Intel MPI's library gets Weir's.
void enable_drop_in(EnvVars& variables);

/// Undoes what an enclosing job arranged.
void disable_drop_in(EnvVars& variables);

}  // namespace weir::mpiexec
