#pragma once

#include <array>
#include <string_view>

#include "p2p/process.hpp"
#include "p2p/standstill/external_dependency.hpp"

namespace weir::comm {

/// From how far this process must be reachable. It is its own host, until its job or a communicator has had
/// processes elsewhere, so the leader of a group can speak for all its members.
[[nodiscard]] transport::ListenScope needed_reach();
void widen_reach(transport::ListenScope reach);

/// What a process of another job needs in order to reach this one, in a form that can be sent.
class PackedAddress {
public:
    /// Starts to listen, as far as `needed_reach` says.
    [[nodiscard]] static PackedAddress own();
    /// Whether this process has ever made one. Until then, no group holds a process of another job.
    [[nodiscard]] static bool in_use() { return in_use_; }

    [[nodiscard]] std::string_view text() const;
    /// Makes the card's owner a peer.
    ProcessId add_as_peer() const { return p2p::engine().add_remote_peer(text()); }

private:
    static inline bool in_use_ = false;
    /// Padded with zeros.
    std::array<char, 224> characters_{};
};

}  // namespace weir::comm
