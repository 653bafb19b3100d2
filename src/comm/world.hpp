#pragma once

#include "comm/communicator.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {

/// Makes MPI_COMM_WORLD and MPI_COMM_SELF, with the fatal error handler. The runtime must be acquired.
void make_world(const p2p::Job& job);
/// Lets go of both, before the runtime is released. It calls no attribute's callback.
void destroy_world();

/// These are valid between the two calls above.
[[nodiscard]] Communicator& world();
[[nodiscard]] Communicator& self();
[[nodiscard]] const p2p::Job& job();
/// A context that no communicator has had, on any process.
[[nodiscard]] p2p::Context mint_context();

}  // namespace weir::comm
