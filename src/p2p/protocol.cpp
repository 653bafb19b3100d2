#include "p2p/protocol.hpp"

#include <tuple>

namespace weir::p2p {

using wire::Kind;

namespace {

/// No length comes near this, and sums of a few such do not overflow.
constexpr Count beyond_reason = Count{1} << 60;

Count within(Count number, Count most, const Peer& sender) {
    if (number >= 0 && number <= most) return number;
    fail(ErrorClass::intern, "rank {} sent a frame with the impossible number {}", sender.process.rank, number);
}

const wire::Announcement& sound(const wire::Announcement& message, Count most_pushed, const Peer& sender) {
    if (message.data.in_shared_memory() && !sender.channel->shares_memory())
        fail(ErrorClass::intern, "rank {} named shared memory, and shares none", sender.process.rank);
    within(message.bytes, beyond_reason, sender);
    within(message.pushed(), most_pushed, sender);
    return message;
}

}  // namespace

void Protocol::on_other_frame(Peer& peer, transport::Header header, std::span<const std::byte> payload) {
    const Kind kind = wire::kind_of(header);
    const Envelope envelope = wire::envelope_of(header);
    switch (kind) {
        case Kind::announce:
            receiver.on_pushed(peer, envelope,
                               sound(wire::read<wire::Announcement>(payload), wire::longest_push_by_socket, peer), {});
            break;
        case Kind::body: receiver.on_body(peer, envelope.context, payload); break;
        case Kind::fetch: sender.on_fetch(peer, wire::read<wire::Fetch>(payload)); break;
        case Kind::accept:
        case Kind::decline: sender.on_verdict(peer, kind == Kind::accept); break;
        case Kind::credit:
            sender.on_credit(peer, within(wire::read<Count>(payload), beyond_reason - peer.out.credit, peer));
            break;
        case Kind::recall: sender.on_recall(peer); break;
        case Kind::ask:
        case Kind::show:
        case Kind::reveal: sender.on_question(peer, kind, envelope); break;
        case Kind::withdrawn:
        case Kind::too_late: sender.on_cancel_verdict(peer, kind == Kind::withdrawn); break;
        case Kind::give_back:
            lender_.on_given_back(peer, within(wire::read<Count>(payload), peer.account.lent, peer));
            break;
        case Kind::stalled: {
            const auto stall = wire::read<wire::Stall>(payload);
            inquirer_.on_stalled(peer, stall.report);
            lender_.on_need(peer, within(stall.need, wire::cost(wire::small_message, true), peer));
            break;
        }
        case Kind::resumed:
            inquirer_.on_resumed(peer);
            lender_.on_need(peer, 0);
            break;
        case Kind::offer: {
            const auto offer = wire::read<wire::Offer>(payload);
            receiver.on_offer(peer, envelope, {sound(offer.message, 0, peer), offer.report});
            break;
        }
        case Kind::nothing: inquirer_.on_nothing(peer, wire::read<wire::Report>(payload)); break;
        case Kind::withdraw: receiver.on_withdraw(peer, envelope, wire::read<Ticket>(payload)); break;
        case Kind::blocked: receiver.on_blocked(peer, envelope, wire::read<wire::Blocked>(payload)); break;
        default: fail(ErrorClass::intern, "rank {} sent a frame of kind {}", peer.process.rank, static_cast<int>(kind));
    }
    if (!wire::moves_a_message(kind)) ++peers.traffic.chatter;
}

void Protocol::on_departure(Peer& peer) {
    // What is only due to be answered has arrived whole.
    std::ignore = receiver.flush(peer);
    receiver.close(peer);
    sender.close(peer);
    inquirer_.on_resumed(peer);
    lender_.reclaim(peer);
}

bool Protocol::forget(Peer& peer) {
    if (peer.posted > 0 || peer.account.stored > 0) return false;
    on_departure(peer);
    peers.erase(peer);
    return true;
}

void Protocol::flush_busy_peers() {
    while (Peer* peer = peers.busy.front()) {
        // A verdict must come before the `fetch` of the message that it accepts.
        const bool all_written =
            lender_.flush(*peer) && inquirer_.flush(*peer) && receiver.flush(*peer) && sender.flush(*peer);
        const bool all_sent = peer->channel->flush() && all_written;
        peers.busy.remove(*peer);
        if (!all_sent && !peers.blocked.contains(*peer)) peers.blocked.push_back(*peer);
    }
}

}  // namespace weir::p2p
