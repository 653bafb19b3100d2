#pragma once

// Starting and stopping the runtime. MPI_Init and each session hold one reference to it.

#include "bindings/arguments.hpp"

namespace weir::calls {

/// Keeps the global lock enabled, whatever thread level MPI_Init or a session asks for later.
void expect_threads();

/// `concurrent` says that another thread may acquire a reference of its own while this thread is in a call.
void acquire_runtime_ref(bool concurrent);
void release_runtime_ref(bool is_world);

}  // namespace weir::calls
