#pragma once

#include "p2p/observer.hpp"

namespace weir::bindings {

/// The observer of this process: diagnosis, plus the program's handles and the MPI_T events. It is never destroyed,
/// since programs call MPI from their exit handlers.
p2p::Observer& process_observer();

}  // namespace weir::bindings
