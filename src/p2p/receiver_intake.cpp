// How a receiver completes the sends of a blocked sender: it lends credit, or fetches a message into its own memory.

#include "p2p/receiver.hpp"

namespace weir::p2p {
namespace {

bool is_blocked(const Peer& peer) { return peer.account.blocked || !peer.in.blocked->announced.empty(); }

/// Whether credit is the cheapest way to let the peer go on.
bool wants_credit(const Peer& peer) {
    const auto& announced = peer.in.blocked->announced;
    return announced.empty() || (peer.account.blocked && Lender::wanted_from_pool(peer) < announced.begin()->first);
}

}  // namespace

void Receiver::on_blocked(Peer& peer, const Envelope& envelope, const wire::Blocked& blocked) {
    // The notice may have crossed the credit or the answer that ends the wait.
    const auto found = by_ticket_.find({&peer, blocked.ticket});
    if (blocked.ticket == 0 ? peer.account.need == 0 : found == by_ticket_.end()) return;

    if (peer.in.blocked == nullptr) peer.in.blocked = std::make_unique<BlockedSends>();
    BlockedSends& sends = *peer.in.blocked;
    if (!is_blocked(peer)) sends.clock.blocked_since = 0;
    if (blocked.ticket == 0) {
        peer.account.blocked = true;
    } else {
        sends.announced.emplace(found->second->missing(), blocked.ticket);
    }
    sends.envelope = envelope;
    sends.notice = blocked;
    sends.notice.call.back() = '\0';
    if (!blocked_senders_.contains(peer)) blocked_senders_.push_back(peer);
}

void Receiver::for_each_blocked_sender(FunctionRef<void(Peer&)> visit) {
    for (Peer* next = blocked_senders_.front(); next != nullptr;) {
        Peer& peer = *std::exchange(next, blocked_senders_.after(*next));
        if (!is_blocked(peer)) {
            blocked_senders_.remove(peer);
        } else if (peer.in.blocked->taking_in == nullptr) {
            visit(peer);
        }
    }
}

Count Receiver::room_wanted(const Peer& peer) {
    return wants_credit(peer) ? Lender::wanted_from_pool(peer) : peer.in.blocked->announced.begin()->first;
}

bool Receiver::take_in(Peer& peer) {
    if (wants_credit(peer)) return lender_.lend_now(peer);
    const auto [bytes, ticket] = *peer.in.blocked->announced.begin();
    if (bytes > budget_.available()) return false;
    Arrival& arrival = *by_ticket_.at({&peer, ticket});
    try {
        if (bytes > 0) arrival.buffer = static_cast<std::byte*>(SpareBlocks::allocate(bytes));
    } catch (const std::bad_alloc&) {
        // A safe program must not fail for want of a buffer that it does not need.
        return false;
    }
    budget_.charge(Budget::Use::buffered, bytes);
    begin_intake(arrival);
    return true;
}

bool Receiver::is_being_taken_in(const Arrival& arrival) {
    const BlockedSends* sends = arrival.sender->in.blocked.get();
    return sends != nullptr && sends->taking_in == &arrival;
}

void Receiver::begin_intake(Arrival& arrival) {
    forget_ticket(arrival);
    BlockedSends& sends = *arrival.sender->in.blocked;
    sends.taking_in = &arrival;
    ReceiveRequest& intake = sends.intake;
    intake.prepare({{arrival.sender, arrival.envelope}, datatype::bytes_at(arrival.buffer, arrival.missing())});
    intake.takes_in = true;
    intake.listener = this;
    reset(intake);

    // A message that is here already needs only its answer, and a label is for the program's receive.
    Notice notice = arrival;
    notice.message.label = 0;
    if (arrival.missing() == 0) notice.message = {.ticket = arrival.message.ticket};
    begin(intake, notice, {});
}

void Receiver::on_done(Request& request) noexcept {
    const ReceiveRequest& intake = *request.as_receive();
    BlockedSends& sends = *intake.sender->in.blocked;
    Arrival& arrival = *std::exchange(sends.taking_in, nullptr);
    ReceiveRequest* heir = std::exchange(sends.heir, nullptr);
    if (heir != nullptr) heir->held = nullptr;

    wire::Announcement& message = arrival.message;
    if (!intake.cancelled) {
        if (arrival.buffer != nullptr) {
            arrival.filled = message.bytes;
            message.data = {wire::DataKind::in_frames};
        }
        message.ticket = 0;
        if (heir != nullptr) begin_stored(*heir, arrival);
    } else if (heir != nullptr) {
        discard(arrival);
        heir->cancelled = true;
        heir->mark_done();
    }
}

void Receiver::abandon_intake(BlockedSends& sends) {
    abandon(sends.intake);
    sends.intake.listener = nullptr;
    sends.intake.mark_done();
    sends.taking_in = nullptr;
    sends.heir = nullptr;
}

void Receiver::free_buffer(const Arrival& arrival) {
    SpareBlocks::free(arrival.buffer, arrival.message.bytes);
    budget_.refund(Budget::Use::buffered, arrival.message.bytes);
}

}  // namespace weir::p2p
