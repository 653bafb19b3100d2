#pragma once

// A communicator that has processes of other jobs binds this process to those jobs, until every member has let go of
// it: by disconnecting, by freeing it, or by finalizing. Each then enters one barrier, which outlives the communicator.

#include "comm/communicator.hpp"

namespace weir::comm {

/// For the communicator itself, when it gets its context and when it is destroyed. Neither waits.
void connect_jobs(const Communicator& communicator);
void release_jobs(p2p::Context context) noexcept;

/// Returns once the other members have let go too.
void disconnect(const Communicator& communicator);
/// Disconnects all that still bind and come from this session, or from none if it is null.
void disconnect_all(const Session* session);

}  // namespace weir::comm
