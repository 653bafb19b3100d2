#pragma once

#include <string>

#include "comm/communicator.hpp"

// How reports name processes, and what messages travel on.
namespace weir::diagnosis {

/// What the program knows a context as.
struct ContextOwner {
    /// As in `MPI_COMM_WORLD`, `communicator "solver"` or `window "halo"`. It is the same on all ranks that gave the
    /// same name.
    std::string name;
    /// Null if the program has no handle of it.
    const comm::Communicator* communicator = nullptr;
    /// False for the private communicator of a window or a file.
    bool user_visible = true;
};

/// Visits MPI_COMM_WORLD first.
void for_each_communicator(FunctionRef<void(const comm::Communicator&, const RefCounted& owner)> visit);
/// `object` is a communicator, a window or a file.
[[nodiscard]] ContextOwner owner_of(const RefCounted& object);
/// It searches all handles.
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
/// -1 for no peer, and for one of another job.
[[nodiscard]] int job_rank(const p2p::Peer* peer);

/// As in " with tag 7 on MPI_COMM_WORLD". It adds the peer's rank there, if that is another.
[[nodiscard]] std::string envelope_text(const p2p::Peer* peer, const p2p::Envelope& envelope);

}  // namespace weir::diagnosis
