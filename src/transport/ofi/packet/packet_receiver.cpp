#include <algorithm>

#include "transport/ofi/packet/ofi_peer.hpp"

namespace weir::transport::ofi {
namespace {

/// Far more than a sender ever has under way.
constexpr std::uint64_t max_packets_ahead = 16384;
constexpr Count bounce_bytes = 128 * kib;

}  // namespace

void PacketReceiver::take(const PacketHeader& head, std::span<const std::byte> packet, FrameHandler& handler) {
    // A sequence number from the past wraps round to one far ahead.
    if (head.sequence - next_sequence_ > max_packets_ahead || out_of_order_.contains(head.sequence)) {
        return peer_.mark_corrupt();
    }
    if (head.sequence == next_sequence_ && transfer_ == nullptr) return deliver(packet, handler);
    const BudgetedBuffer& copy = out_of_order_.try_emplace(head.sequence, peer_.budget, packet.size()).first->second;
    std::copy(packet.begin(), packet.end(), copy.bytes().begin());
}

bool PacketReceiver::advance(FrameHandler& handler) {
    bool any = false;
    for (; !peer_.loss; any = true) {
        if (transfer_ != nullptr) {
            if (!step_read(handler)) break;
            continue;
        }
        const auto next = out_of_order_.find(next_sequence_);
        if (next == out_of_order_.end()) break;
        deliver(next->second.bytes(), handler);
        out_of_order_.erase(next);
    }
    return any;
}

void PacketReceiver::deliver(std::span<const std::byte> packet, FrameHandler& handler) {
    const std::span<const std::byte> body = packet.subspan(sizeof(PacketHeader));
    switch (read_plain<PacketHeader>(packet).kind) {
        case PacketKind::frames: deliver_frames(body, handler); break;
        case PacketKind::offer: start_read(body, handler); break;
        default: peer_.mark_corrupt();
    }
    offset_ = 0;
    ++next_sequence_;
}

void PacketReceiver::deliver_frames(std::span<const std::byte> frames, FrameHandler& handler) {
    while (offset_ < frames.size()) {
        const std::optional<Frame> frame = first_frame(frames.subspan(offset_));
        if (!frame) return peer_.mark_corrupt();
        handler.on_frame(peer_.process, frame->header, frame->payload);
        offset_ += frame_bytes(std::ssize(frame->payload));
    }
}

void PacketReceiver::start_read(std::span<const std::byte> body, const FrameHandler& handler) {
    if (body.size() != sizeof(ReadOffer)) return peer_.mark_corrupt();
    const auto offer = read_plain<ReadOffer>(body);
    if (offer.length == 0 || offer.length > std::uint64_t{max_offer_bytes} || !handler.divisible(offer.header) ||
        !peer_.endpoint.can_read()) {
        return peer_.mark_corrupt();
    }
    transfer_ = std::make_unique<RemoteRead>();
    transfer_->kind = OpContext::Kind::read;
    transfer_->peer = &peer_;
    transfer_->offer = offer;
}

/// False if it has to wait.
bool PacketReceiver::step_read(FrameHandler& handler) {
    using Stage = RemoteRead::Stage;
    RemoteRead& transfer = *transfer_;
    const ReadOffer& offer = transfer.offer;
    switch (transfer.stage) {
        case Stage::needs_buffer:
            if (!choose_buffer(handler)) return false;
            transfer.stage = Stage::has_buffer;
            return true;
        case Stage::has_buffer: {
            void* descriptor = transfer.region ? transfer.region->descriptor() : peer_.pool.descriptor();
            const Count result = peer_.endpoint.read(transfer.part, descriptor, peer_.address,
                                                     offer.address + transfer.delivered, offer.key, transfer);
            if (!peer_.started(result, "read from")) return false;
            transfer.stage = Stage::reading;
            return true;
        }
        case Stage::read:
            // The last part may end the receive and with it all polling, so the sender hears first.
            if (transfer.delivered + transfer.part.size() == offer.length) return send_read_ack();
            handler.on_part(peer_.process, offer.header, transfer.part);
            transfer.delivered += std::ssize(transfer.part);
            release_part();
            transfer.stage = Stage::needs_buffer;
            return true;
        case Stage::acked:
            handler.on_frame(peer_.process, offer.header, transfer.part);
            release_part();
            transfer_.reset();
            return true;
        default: return false;
    }
}

bool PacketReceiver::choose_buffer(FrameHandler& handler) {
    RemoteRead& transfer = *transfer_;
    const auto try_part = [&](std::span<std::byte> room, Count longest) {
        const std::size_t left = transfer.offer.length - transfer.delivered;
        transfer.part = room.first(std::min({room.size(), left, static_cast<std::size_t>(longest)}));
        return !transfer.part.empty();
    };
    Endpoint& endpoint = peer_.endpoint;
    const Count longest = std::min(endpoint.max_read_bytes(), endpoint.lockable_bytes()) / cache_line * cache_line;
    const auto try_registered = [&](std::span<std::byte> room) {
        if (longest >= common_payload && try_part(room, longest))
            transfer.region = endpoint.try_register(transfer.part, FI_READ);
        return transfer.region != nullptr;
    };

    const std::span<std::byte> target = handler.destination_for(peer_.process, transfer.offer.header);
    if (try_registered(target)) return true;
    if (target.empty() && peer_.budget.available() >= bounce_bytes) {
        if (try_registered(transfer.bounce.emplace(peer_.budget, bounce_bytes).bytes())) return true;
        transfer.bounce.reset();
    }
    transfer.slot = peer_.pool.take(OpContext::Kind::read, peer_);
    return transfer.slot != nullptr && try_part(transfer.slot->room, common_payload);
}

bool PacketReceiver::send_read_ack() {
    PacketBuffer* slot = peer_.pool.take(OpContext::Kind::read_ack, peer_);
    if (slot == nullptr) return false;
    slot->head() = {peer_.send_header.mac, peer_.send_header.from, PacketKind::read_ack, offers_read_ + 1};
    slot->used = sizeof(PacketHeader);
    if (!peer_.try_send(*slot)) {
        peer_.pool.release(*slot);
        return false;
    }
    ++offers_read_;
    transfer_->stage = RemoteRead::Stage::acking;
    return true;
}

void PacketReceiver::release_part() {
    transfer_->region.reset();
    transfer_->bounce.reset();
    if (PacketBuffer* slot = std::exchange(transfer_->slot, nullptr)) peer_.pool.release(*slot);
}

void PacketReceiver::on_read() { transfer_->stage = RemoteRead::Stage::read; }

void PacketReceiver::on_ack_sent(PacketBuffer& slot) {
    peer_.pool.release(slot);
    transfer_->stage = RemoteRead::Stage::acked;
}

bool PacketReceiver::needs_retry() const {
    return transfer_ != nullptr && transfer_->stage != RemoteRead::Stage::reading &&
           transfer_->stage != RemoteRead::Stage::acking;
}

}  // namespace weir::transport::ofi
