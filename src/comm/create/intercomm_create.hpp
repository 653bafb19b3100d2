#pragma once

// How two groups become an inter-communicator, whether their leaders know each other by a communicator, a group,
// a port or a socket. Every member gets to know every other, so a process can reach all in any group that it holds.

#include "base/core/function_ref.hpp"
#include "comm/communicator.hpp"

namespace weir::comm {

/// How the leader of one group talks to the leader of the other.
struct LeaderLink {
    ProcessId partner;
    p2p::Envelope outgoing;
    p2p::Envelope incoming;

    [[nodiscard]] static LeaderLink via_comm(const Communicator& bridge, int remote_leader, int tag);
    [[nodiscard]] static LeaderLink via_key(ProcessId partner, std::uint64_t key);
    /// Over a context that only these two use. One of them is `first`.
    [[nodiscard]] static LeaderLink via_context(ProcessId partner, p2p::Context context, bool first);
};

/// Only the leader runs `link_leaders`. If that fails, its whole group does.
[[nodiscard]] Ref<Communicator> create_intercomm(Communicator& local, int leader,
                                                 FunctionRef<LeaderLink()> link_leaders);

}  // namespace weir::comm
