#pragma once

#include <cstdint>

namespace weir::bindings {

enum class Phase : std::uint8_t { before_init, running, finalized };

/// The engine's lock guards it.
inline Phase phase = Phase::before_init;

[[noreturn, gnu::cold]] void refuse_outside_mpi();

inline void require_running() {
    if (phase != Phase::running) refuse_outside_mpi();
}

}  // namespace weir::bindings
