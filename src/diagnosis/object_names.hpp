#pragma once

#include <string>

#include "comm/communicator.hpp"

// The names that reports give to processes, communicators, windows, files and envelopes.
namespace weir::diagnosis {

/// The communicator, window or file that a context belongs to.
struct ContextOwner {
    /// As in `MPI_COMM_WORLD`, `communicator "solver"` or `window "halo"`. Equal on ranks that named the object alike.
    std::string name;
    /// Null if the program no longer has a handle of the object.
    const comm::Communicator* communicator = nullptr;
    /// False for the private communicator of a window or a file.
    bool user_visible = true;
};

/// Visits the open communicators, including the private ones of windows and files. MPI_COMM_WORLD comes first.
void for_each_communicator(FunctionRef<void(const comm::Communicator&, const RefCounted& owner)> visit);
/// `object` is a communicator, a window or a file.
[[nodiscard]] ContextOwner owner_of(const RefCounted& object);
/// Slow: searches all handles.
[[nodiscard]] ContextOwner owner_of(p2p::Context context);
[[nodiscard]] bool is_world(p2p::Context context);

[[nodiscard]] constexpr p2p::Context base_context(p2p::Context context) {
    return context >> comm::context_kind_bits << comm::context_kind_bits;
}
[[nodiscard]] constexpr comm::ContextKind context_kind(p2p::Context context) {
    return static_cast<comm::ContextKind>(context - base_context(context));
}
[[nodiscard]] inline bool is_point_to_point(const p2p::Envelope& envelope) {
    return context_kind(envelope.context) == comm::ContextKind::point_to_point;
}

/// As in "rank 3". Reports count ranks as MPI_COMM_WORLD does.
[[nodiscard]] std::string rank_name(ProcessId process);
/// The peer's rank in this job. -1 for a null peer and for a process of a remote job.
[[nodiscard]] int job_rank(const p2p::Peer* peer);

/// As in " with tag 7 on MPI_COMM_WORLD". Adds the peer's rank in the communicator if it differs from the job rank.
[[nodiscard]] std::string envelope_text(const p2p::Peer* peer, const p2p::Envelope& envelope);

}  // namespace weir::diagnosis
