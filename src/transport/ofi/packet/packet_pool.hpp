#pragma once

#include "transport/ofi/endpoint.hpp"
#include "transport/ofi/packet/packet_format.hpp"

namespace weir::transport::ofi {

/// Room for one packet. FI_MULTI_RECV would pack short ones better, but with it libfabric 1.17's rxm garbles long
/// packets that come from several peers at once.
struct PacketBuffer : OpContext {
    std::span<std::byte> memory;
    Count used = 0;
    ListLinks<PacketBuffer> links;

    [[nodiscard]] PacketHeader& header() const { return *reinterpret_cast<PacketHeader*>(memory.data()); }
    [[nodiscard]] std::span<const std::byte> packet() const { return memory.first(used); }
};
using PacketBuffers = IntrusiveList<PacketBuffer, &PacketBuffer::links>;

/// The buffers that all peers share, in one registration.
class PacketPool {
public:
    PacketPool(Endpoint& endpoint, Budget& budget);

    [[nodiscard]] void* descriptor() const { return region_->descriptor(); }

    /// How many slots one peer may hold, so that one which computes does not keep packets from the others.
    [[nodiscard]] Count max_per_peer() const { return max_per_peer_; }
    [[nodiscard]] Count available() const { return free_.size() - reserved_for_acks; }
    /// Null if there is none.
    [[nodiscard]] PacketBuffer* take(OpContext::Kind kind, OfiPeer& peer);
    /// The last one back is the next one out, so a quiet rank touches few pages.
    void release(PacketBuffer& buffer) { free_.push_back(buffer); }

    [[nodiscard]] Count receives() const { return receives_; }
    /// For a received packet that has been handled.
    void recycle(PacketBuffer& buffer) { unposted_.push_back(buffer); }
    void post_receives();
    [[nodiscard]] bool all_posted() const { return unposted_.empty(); }

private:
    /// A sender may be waiting for nothing else.
    static constexpr Count reserved_for_acks = 1;

    Endpoint& endpoint_;
    BudgetedBuffer memory_;
    std::unique_ptr<MemoryRegion> region_;
    std::vector<PacketBuffer> buffers_;
    PacketBuffers free_;
    PacketBuffers unposted_;
    Count max_per_peer_;
    Count receives_;
};

}  // namespace weir::transport::ofi
