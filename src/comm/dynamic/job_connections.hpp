#pragma once

// A communicator with processes of other jobs connects this process to those jobs until every member has disconnected,
// freed the communicator or finalized. Each member then enters one barrier, which outlives the communicator.

#include "comm/communicator.hpp"

namespace weir::comm {

/// A Communicator calls `connect_jobs` when it gets its context, and `release_jobs` when destroyed. Neither waits.
void connect_jobs(const Communicator& communicator);
void release_jobs(p2p::Context context) noexcept;

/// Returns once the other members have disconnected too.
void disconnect(const Communicator& communicator);
/// Disconnects every connected communicator of `session`. Null selects the communicators that have no session.
void disconnect_all(const Session* session);

}  // namespace weir::comm
