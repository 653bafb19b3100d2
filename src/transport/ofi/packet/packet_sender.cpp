#include <algorithm>
#include <cstring>

#include "transport/ofi/packet/ofi_peer.hpp"

namespace weir::transport::ofi {
namespace {

/// Below this, registering and a round trip cost more than two copies.
constexpr Count min_offer_bytes = 32 * kib;
constexpr std::size_t max_offers = 8;
/// The receiver keeps what follows an offer until it has read that, at some cost for each packet.
constexpr Count max_behind_offer = 16 * kib;
constexpr Count packet_overhead = 128;

}  // namespace

PacketBuffer* PacketSender::start_packet(PacketKind kind) {
    post();
    if (peer_.loss || held_ >= (connected_ ? peer_.pool.share() : 1)) return nullptr;
    if (offering() && written_ - offers_.front().position > max_behind_offer) return nullptr;
    PacketBuffer* slot = peer_.pool.take(OpContext::Kind::send, peer_);
    if (slot == nullptr) return nullptr;
    slot->head() = {peer_.send_header.mac, peer_.send_header.from, kind, next_sequence_++};
    slot->used = sizeof(PacketHeader);
    waiting_.push_back(*slot);
    written_ += packet_overhead;
    ++held_;
    return slot;
}

std::byte* PacketSender::reserve(Count payload_bytes) {
    PacketBuffer* slot = waiting_.back();
    if (slot == nullptr || slot->head().kind != PacketKind::frames ||
        slot->used + frame_bytes(payload_bytes) > packet_bytes) {
        slot = start_packet(PacketKind::frames);
        if (slot == nullptr) return nullptr;
    }
    reserved_ = payload_bytes;
    return &slot->room[slot->used] + sizeof(PacketFrameHeader);
}

void PacketSender::commit(Header header) {
    PacketBuffer& slot = *waiting_.back();
    const PacketFrameHeader head{header, static_cast<std::uint64_t>(reserved_)};
    std::byte* frame = &slot.room[slot.used];
    std::memcpy(frame, &head, sizeof head);
    std::fill(frame + sizeof head + reserved_, frame + frame_bytes(reserved_), std::byte{});
    slot.used += frame_bytes(reserved_);
    written_ += frame_bytes(reserved_);
}

bool PacketSender::has_room(Count bytes) const {
    const Count packets = bytes / common_payload + 2;
    return connected_ && !offering() && packets <= std::min(peer_.pool.share() - held_, peer_.pool.available());
}

std::optional<Count> PacketSender::offer(Header header, std::span<const std::byte> rest) {
    Endpoint& endpoint = peer_.endpoint;
    // Half of what may be locked is left for reading what others offer.
    const Count longest = std::min(endpoint.max_read_bytes(), endpoint.lockable_bytes() / 2) / cache_line * cache_line;
    rest = rest.first(std::min<std::size_t>(rest.size(), longest));
    if (!endpoint.can_read() || std::ssize(rest) < min_offer_bytes) return std::nullopt;
    if (offers_.size() >= max_offers) return 0;

    PacketBuffer* slot = start_packet(PacketKind::frames);
    if (slot == nullptr) return 0;
    // Where registering fails or throws, the empty packet takes the copy.
    std::unique_ptr<MemoryRegion> region = endpoint.try_register(rest, FI_REMOTE_READ);
    if (region == nullptr) return std::nullopt;
    const ReadOffer offered{header, endpoint.remote_address(rest.data()), region->key(), rest.size()};
    offers_.push_back({std::move(region), written_});
    slot->head().kind = PacketKind::offer;
    std::memcpy(&slot->room[slot->used], &offered, sizeof offered);
    slot->used += sizeof offered;
    return std::ssize(rest);
}

void PacketSender::post() {
    while (PacketBuffer* slot = waiting_.front()) {
        if (!peer_.try_send(*slot)) return;
        waiting_.remove(*slot);
    }
}

void PacketSender::on_sent(PacketBuffer& slot) {
    peer_.pool.release(slot);
    --held_;
    connected_ = true;
}

void PacketSender::on_read_ack(std::uint64_t offers_read) {
    if (offers_read > offers_read_ + offers_.size()) return peer_.mark_corrupt();
    for (; offers_read_ < offers_read; ++offers_read_) offers_.pop_front();
}

void PacketSender::drop_all() {
    while (PacketBuffer* slot = waiting_.pop_front()) on_sent(*slot);
    offers_.clear();
}

}  // namespace weir::transport::ofi
