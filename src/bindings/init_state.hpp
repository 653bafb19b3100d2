#pragma once

#include <cstdint>

#include "mpi_types.h"

namespace weir::bindings {

/// That of MPI_Init and MPI_Finalize. Sessions come and go regardless of it.
enum class InitState : std::uint8_t { before_init, running, finalized };

// Whoever changes either holds both the engine's lock and the AnyThreadLock, so a reader needs only one of the two.
inline InitState init_state = InitState::before_init;
/// The open sessions, and one more while the phase is `running`.
inline int runtime_refs = 0;
inline int provided_thread_level = MPI_THREAD_SINGLE;

/// Null for a number that is no thread level.
[[nodiscard]] const char* thread_level_name(int level);

/// For what needs the phase `running`, or at least a session.
[[noreturn, gnu::cold]] void fail_outside_mpi();

inline void require_initialized() {
    if (runtime_refs == 0) fail_outside_mpi();
}

/// Whether the last call found MPI running, and no window to serve. What may change either clears it.
inline bool skip_running_check = false;
[[gnu::cold]] void check_running_slow();

inline void require_running() {
    if (!skip_running_check) check_running_slow();
}

}  // namespace weir::bindings
