#pragma once

// What MPI_Init and sessions have in common: each is a client of the runtime.

#include "bindings/arguments.hpp"

namespace weir::calls {

/// Keeps the lock on, whatever level a later client asks for.
void expect_threads();

/// `concurrent` if another thread may begin a client of its own while this one is in a call.
void acquire_runtime_ref(bool concurrent);
void release_runtime_ref(bool is_world);

}  // namespace weir::calls
