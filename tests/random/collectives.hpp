#pragma once

#include "operations.hpp"
#include "program.hpp"

namespace model {

/// Begins the collective that the seed stands for, in any form. A blocking collective is done and checked on return.
/// `own` is for the choices in which ranks may differ.
Operation start_collective(const Comm& comm, MPI_Comm handle, int rank, Seed seed, Rng& own);

}  // namespace model
