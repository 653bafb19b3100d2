#pragma once

#include "p2p/observer.hpp"

namespace weir::bindings {

/// The one observer of this process. It is never destroyed, since programs call MPI from their exit handlers.
p2p::Observer& process_observer();

}  // namespace weir::bindings
