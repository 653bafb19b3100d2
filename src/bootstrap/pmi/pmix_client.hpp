#pragma once

#include <memory>

#include "bootstrap/launcher.hpp"

namespace weir::bootstrap {

/// Joins the job through PMIx, which Open MPI's mpirun and `srun --mpi=pmix` offer.
/// If libpmix cannot be loaded, throws if `needed`, and otherwise returns null.
std::unique_ptr<Launcher> connect_by_pmix(bool needed);

/// Loads libpmix to ask for its version, and throws if that fails.
std::string pmix_version();

}  // namespace weir::bootstrap
