// What happens to sends that wait: credit, the receiver's questions, and the notice that they block.

#include <algorithm>
#include <limits>

#include "p2p/protocol/sender.hpp"

namespace weir::p2p {
namespace {

using wire::FrameKind;

wire::BacklogState state_of(const Outbound& out) {
    constexpr Count most = std::numeric_limits<std::uint32_t>::max();
    return {.hidden = static_cast<std::uint32_t>(std::min(out.hidden, most)),
            .any_shown = out.backlog.size() > out.hidden};
}

void show_next(Outbound& out) {
    out.first_hidden->shown = true;
    out.first_hidden = MatchQueue<SendRequest>::after(*out.first_hidden);
    --out.hidden;
}

}  // namespace

void Sender::on_credit(Peer& peer, Count credit) {
    peer.out.credit += credit;
    peer.out.sent_need = peer.out.sent_blocked = false;
    if (!peer.out.backlog.empty()) peers_.mark_for_flush(peer);
}

void Sender::on_recall(Peer& peer) {
    peer.out.recalled = true;
    peers_.mark_for_flush(peer);
}

void Sender::on_query(Peer& peer, FrameKind kind, const Envelope& pattern) {
    peer.out.query = {kind, pattern};
    peers_.mark_for_flush(peer);
}

void Sender::on_offer_reply(Peer& peer, bool accepted) {
    peer.out.offer_open = false;
    if (accepted) peer.out.sent_blocked = false;
    peers_.mark_for_flush(peer);
    SendRequest* send = std::exchange(peer.out.offered, nullptr);
    if (send == nullptr) return;
    if (!accepted) return revoke_id(*send);
    leave_backlog(*send);
    send->stage = SendStage::awaiting_cts;
    send->end = 0;
}

bool Sender::answer_query(Peer& peer) {
    Outbound& out = peer.out;
    if (!out.query || out.cancel_open) return true;
    const auto [kind, pattern] = *out.query;
    // A question that crossed a `resumed` is about a backlog that is gone.
    const bool current = out.sent_stalled;
    SendRequest* found = nullptr;
    if (current && kind == FrameKind::show_all) {
        while (out.hidden > 0) show_next(out);
    } else if (current && kind == FrameKind::show_next) {
        found = out.first_hidden;
    } else if (current) {
        found = out.backlog.earliest_match(with_wildcards(pattern, wild_source));
        if (found != nullptr && !found->shown) found = nullptr;
    }

    wire::BacklogState state = current ? state_of(out) : wire::BacklogState{};
    if (found == nullptr) {
        if (!peers_.send_frame(peer, FrameKind::no_match, {}, state)) return false;
    } else {
        if (kind == FrameKind::show_next) --state.hidden;
        if (!peers_.send_frame(peer, FrameKind::offer, found->envelope,
                               wire::BacklogOffer{make_rts(*found, 0, true), state})) {
            revoke_id(*found);
            return false;
        }
        if (kind == FrameKind::show_next) show_next(out);
        found->was_offered = true;
        out.offered = found;
        out.offer_open = true;
    }
    out.sent_hidden = state.hidden > 0;
    out.query.reset();
    return true;
}

bool Sender::return_credit(Peer& peer) {
    Outbound& out = peer.out;
    if (!out.recalled) return true;
    if (out.credit > 0 && !peers_.send_frame(peer, FrameKind::credit_return, {}, out.credit)) return false;
    out.credit = 0;
    out.recalled = false;
    return true;
}

bool Sender::report_backlog(Peer& peer) {
    Outbound& out = peer.out;
    if (out.backlog.empty()) {
        if (out.sent_stalled && !peers_.send_frame(peer, FrameKind::resumed)) return false;
        out.sent_stalled = out.sent_need = out.sent_hidden = out.sent_blocked = false;
        return true;
    }
    const Count cost = min_cost(*out.backlog.front());
    const Count need = cost > out.credit ? cost : 0;
    const bool has_news = (need > 0 && !out.sent_need) || (out.sent_stalled && out.hidden > 0 && !out.sent_hidden);
    if (!has_news) return true;
    if (!peers_.send_frame(peer, FrameKind::stalled, {}, wire::Stall{need, state_of(out)})) return false;
    out.sent_stalled = true;
    out.sent_need = need > 0;
    out.sent_blocked = false;
    out.sent_hidden = out.hidden > 0;
    return true;
}

void Sender::leave_backlog(SendRequest& send) {
    Outbound& out = send.to->out;
    if (out.first_hidden == &send) out.first_hidden = MatchQueue<SendRequest>::after(send);
    if (!send.shown) --out.hidden;
    out.backlog.remove(send);
}

bool Sender::unreported_block(const SendRequest& send) {
    if (!send.bufferable()) return false;
    if (send.stage == SendStage::awaiting_cts) return !send.sent_blocked;
    const Outbound& out = send.to->out;
    return out.sent_need && !out.sent_blocked && !out.offer_open;
}

void Sender::report_blocked(SendRequest& send, const char* call) {
    Peer& peer = *send.to;
    if (peer.out.blocked != nullptr || !unreported_block(send)) return;
    peer.out.blocked = &send;
    peer.out.blocked_call = call;
    peers_.mark_for_flush(peer);
    // Now if there is room, so that the next send can be reported too.
    send_blocked(peer);
}

bool Sender::send_blocked(Peer& peer) {
    SendRequest* send = peer.out.blocked;
    if (send == nullptr) return true;
    if (unreported_block(*send)) {
        const bool awaiting_cts = send->stage == SendStage::awaiting_cts;
        wire::Blocked blocked{.id = awaiting_cts ? send->id : 0, .bytes = send->data.bytes()};
        std::string_view(peer.out.blocked_call).copy(blocked.call.data(), blocked.call.size() - 1);
        if (!peers_.send_frame(peer, FrameKind::blocked, send->envelope, blocked)) return false;
        (awaiting_cts ? send->sent_blocked : peer.out.sent_blocked) = true;
    }
    peer.out.blocked = nullptr;
    return true;
}

void Sender::for_each_unmatched(FunctionRef<void(SendRequest&)> visit) {
    ids_.for_each([&](SendRequest& send) {
        if (send.stage == SendStage::awaiting_cts) visit(send);
    });
    peers_.for_each([&](Peer& peer) {
        for (SendRequest* send = peer.out.backlog.front(); send != nullptr; send = peer.out.backlog.after(*send)) {
            visit(*send);
        }
    });
}

}  // namespace weir::p2p
