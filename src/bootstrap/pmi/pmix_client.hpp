#pragma once

#include <memory>

#include "bootstrap/launcher.hpp"

namespace weir::bootstrap {

/// Joins the job through PMIx, which Open MPI's mpirun and `srun --mpi=pmix` offer.
/// Null where libpmix cannot be had and `needed` is false; otherwise that is an error.
std::unique_ptr<Launcher> connect_by_pmix(bool needed);

/// Loads the library, and throws if that fails.
std::string pmix_version();

}  // namespace weir::bootstrap
