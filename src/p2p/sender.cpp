// How a send starts, travels and ends. sender_backlog.cpp has what happens while it waits for credit.

#include "p2p/sender.hpp"

#include <algorithm>
#include <atomic>

namespace weir::p2p {

using wire::Kind;

namespace {

std::span<const std::byte> contiguous_data(const SendRequest& send) {
    return {send.data.data(), static_cast<std::size_t>(send.data.bytes())};
}

bool receiver_can_map(const SendRequest& send) {
    return send.data.dense() && transport::SingleCopy::can_map(*send.to->channel, contiguous_data(send));
}

bool may_be_pushed(Count bytes, const Peer& peer) {
    return bytes <= wire::longest_push || (bytes <= wire::longest_push_by_socket && peer.channel->is_socket());
}

bool worth_staging(const SendRequest& send) {
    const Count bytes = send.data.bytes();
    return bytes > transport::common_payload && bytes <= wire::longest_push &&
           (bytes <= wire::medium_message || !receiver_can_map(send));
}

}  // namespace

Sender::Sender(Peers& peers, int ranks, std::uint32_t first_serial)
    : peers_(peers),
      tickets_(first_serial),
      // All ranks together lead a root by 2 MiB or so.
      run_ahead_window_(std::clamp(2 * mib / ranks, wire::small_message, 512 * kib)) {}

void Sender::start(SendRequest& send) {
    send.cancelled = send.shown = send.was_offered = send.said_blocked = false;
    send.awaited_since = 0;
    ++under_way_;
    if (send.mode == SendMode::collective) ++collectives_under_way_;
    send.stage = SendStage::backlogged;
    send.mark_started();
    Outbound& out = send.to->out;
    out.backlog.push_back(send);
    if (out.hidden++ == 0) out.first_hidden = &send;
    peers_.mark_busy(*send.to);
}

void Sender::cancel(SendRequest& send) {
    if (send.done() || send.stage == SendStage::streaming) return;
    Peer& peer = *send.to;
    peers_.mark_busy(peer);
    if (send.stage == SendStage::backlogged && !send.was_offered) return finish(send, true);
    if (peer.out.cancelling != &send && !peer.out.cancels.contains(send)) peer.out.cancels.push_back(send);
}

void Sender::abandon(SendRequest& send) {
    Outbound& out = send.to->out;
    if (send.stage == SendStage::backlogged) {
        leave_backlog(send);
        peers_.mark_busy(*send.to);
    } else if (send.stage == SendStage::streaming) {
        out.streams.remove(send);
        send.to->channel->let_go();
    } else if (send.stage == SendStage::pushing) {
        out.pushing = nullptr;
        send.to->channel->let_go();
    }
    --under_way_;
    if (send.mode == SendMode::collective) --collectives_under_way_;
    if (out.blocked == &send) out.blocked = nullptr;
    if (out.offered == &send) out.offered = nullptr;
    if (out.cancelling == &send) out.cancelling = nullptr;
    if (out.cancels.contains(send)) out.cancels.remove(send);
    revoke_ticket(send);
}

void Sender::close() {
    peers_.for_each([&](Peer& peer) { end_unannounced(peer); });
    tickets_.for_each([&](SendRequest& send) { finish(send, true); });
}

void Sender::close(Peer& peer) {
    end_unannounced(peer);
    tickets_.for_each([&](SendRequest& send) {
        if (send.to == &peer) finish(send, true);
    });
}

void Sender::end_unannounced(Peer& peer) {
    while (!peer.out.backlog.empty()) finish(*peer.out.backlog.front(), true);
    if (peer.out.pushing != nullptr) finish(*peer.out.pushing, true);
}

void Sender::on_cancel_verdict(Peer& peer, bool withdrawn) {
    peer.out.cancel_open = false;
    SendRequest* send = std::exchange(peer.out.cancelling, nullptr);
    if (send != nullptr && withdrawn) finish(*send, true);
    peers_.mark_busy(peer);
}

void Sender::on_fetch(Peer& peer, const wire::Fetch& fetch) {
    SendRequest* send = tickets_.find(fetch.send);
    if (send == nullptr || send->to != &peer) return;
    // A network may bring the answer before it tells that the announcement has gone.
    if (send == peer.out.pushing && send->offset == send->end) {
        peer.out.pushing = nullptr;
        send->stage = SendStage::announced;
        peers_.mark_busy(peer);
    }
    peer.out.buffers = fetch.buffered != 0;
    if (peer.out.buffers && send->stage == SendStage::announced) {
        peers_.witness.raise_event(Event::send_buffered, peer.process.rank, send->envelope.tag, send->data.bytes());
    }
    if (fetch.bytes == 0) return finish(*send);
    if (send->stage != SendStage::announced || fetch.bytes < 0 || fetch.bytes > send->data.bytes()) {
        fail(ErrorClass::intern, "rank {} asked for {} bytes that it was not offered", peer.process.rank, fetch.bytes);
    }
    send->stage = SendStage::streaming;
    send->receive_ticket = fetch.receive;
    send->offset = 0;
    send->end = fetch.bytes;
    peer.out.streams.push_back(*send);
    peers_.mark_busy(peer);
}

bool Sender::flush(Peer& peer) {
    return send_cancel(peer) && answer_question(peer) && push_backlog(peer) && give_back_credit(peer) &&
           report_backlog(peer) && say_blocked(peer) && write_streams(peer);
}

bool Sender::send_cancel(Peer& peer) {
    Outbound& out = peer.out;
    if (out.cancels.empty() || out.cancel_open || out.offer_open) return true;
    // The receiver must have the whole of a push before it hears that it is withdrawn.
    if (out.pushing != nullptr && !finish_push(*out.pushing)) return false;
    SendRequest* send = out.cancels.front();
    if (send == nullptr) return true;
    if (!peers_.say(peer, Kind::withdraw, send->envelope, send->ticket)) return false;
    out.cancelling = out.cancels.pop_front();
    out.cancel_open = true;
    return true;
}

bool Sender::push_backlog(Peer& peer) {
    Outbound& out = peer.out;
    while (true) {
        if (out.pushing != nullptr && !finish_push(*out.pushing)) return false;
        SendRequest* head = out.backlog.front();
        if (head == nullptr || out.offer_open || out.cancel_open || least_cost(*head) > out.credit) return true;
        if (!push(*head)) return false;
    }
}

bool Sender::push(SendRequest& send) {
    Peer& peer = *send.to;
    Outbound& out = peer.out;
    const Count bytes = send.data.bytes();
    if (peers_.single_copy.can_stage(*peer.channel) && worth_staging(send) && deposit(send)) return true;
    // A push that stopped halfway would leave its receiver waiting for a sender that may be computing by then.
    const auto goes_through = [&] {
        if (bytes <= wire::medium_message) return send.mode == SendMode::collective || peer.channel->has_room(bytes);
        return peer.channel->has_room(bytes) && !receiver_can_map(send);
    };
    const bool synchronous = needs_answer(out, send.mode);
    const bool whole = bytes <= wire::small_message ||
                       (wire::cost(bytes, synchronous) <= out.credit && may_be_pushed(bytes, peer) && goes_through());
    const Count pushed = whole ? bytes : 0;
    const bool answered = !whole || synchronous;
    const bool in_one_frame = !answered && bytes <= transport::common_payload && send.label == 0;

    if (in_one_frame ? !write_packed(peer, send.envelope, send.data)
                     : !peers_.say(peer, Kind::announce, send.envelope, announcement(send, pushed, answered))) {
        revoke_ticket(send);
        return false;
    }
    spend(out, send.mode, wire::cost(pushed, answered));
    begin_push(send, in_one_frame ? 0 : pushed);
    return true;
}

/// Leaves the message in the depot and announces it, if there is room for both.
bool Sender::deposit(SendRequest& send) {
    Peer& peer = *send.to;
    if (!peer.channel->has_room(0)) return false;
    const Count bytes = send.data.bytes();
    // Issuing may throw, and so comes before the staging.
    if (needs_answer(peer.out, send.mode)) send.ticket = tickets_.issue(send);
    const auto fill = [&](std::span<std::byte> room) { datatype::pack(send.data, 0, room); };
    const wire::Announcement message{bytes, send.ticket, peers_.single_copy.stage(bytes, fill), send.label};
    if (message.data.kind == wire::DataKind::none || !peers_.say(peer, Kind::announce, send.envelope, message)) {
        revoke_ticket(send);
        peers_.single_copy.release(message.data);
        return false;
    }
    spend(peer.out, send.mode, wire::cost(0, send.ticket != 0));
    if (send.mode == SendMode::collective) peer.out.run_ahead += bytes;
    begin_push(send, 0);
    return true;
}

/// After the first frame. So many `bytes` are to follow it.
void Sender::begin_push(SendRequest& send, Count bytes) {
    Outbound& out = send.to->out;
    if (send.ticket != 0) out.run_ahead = 0;
    leave_backlog(send);
    send.stage = SendStage::pushing;
    send.receive_ticket = 0;
    send.offset = 0;
    send.end = bytes;
    out.pushing = &send;
}

bool Sender::write_packed(Peer& peer, Envelope envelope, datatype::Buffer data) {
    const auto fill = [&](std::span<std::byte> payload) { datatype::pack(data, 0, payload); };
    return peers_.write(peer, Kind::eager, envelope, data.bytes(), fill);
}

bool Sender::finish_push(SendRequest& send) {
    if (!write_body(send)) return false;
    send.to->out.pushing = nullptr;
    send.stage = SendStage::announced;
    if (send.ticket == 0) finish(send);
    return true;
}

bool Sender::write_streams(Peer& peer) {
    while (SendRequest* send = peer.out.streams.front()) {
        if (!write_body(*send)) return false;
        finish(*send);
    }
    return true;
}

/// True once all of it is on its way, so that the send may complete and its rank go off to compute.
bool Sender::write_body(SendRequest& send) {
    while (send.offset < send.end) {
        const Count bytes = write_piece(send);
        if (bytes == 0) return false;
        send.offset += bytes;
    }
    return send.to->channel->flush();
}

Count Sender::write_piece(SendRequest& send) {
    Peer& peer = *send.to;
    const Count left = send.end - send.offset;
    if (send.data.dense()) {
        const std::span<const std::byte> rest(send.data.data() + send.offset, left);
        return peers_.write_piece(peer, send.receive_ticket, rest, send.end);
    }
    // Where it costs no system call, short transfers take short pieces, so that the receiver starts to copy early.
    const Count wanted =
        peer.channel->holds_frames_back() ? left : std::max(transport::least_piece, round_up(send.end / 32, kib));
    const Count bytes = std::min({left, wanted, peer.channel->piece_bytes()});
    const auto fill = [&](std::span<std::byte> payload) { datatype::pack(send.data, send.offset, payload); };
    return peers_.write(peer, Kind::body, {.context = send.receive_ticket}, bytes, fill) ? bytes : 0;
}

wire::Announcement Sender::announcement(SendRequest& send, Count pushed, bool answered) {
    wire::Announcement announcement{.bytes = send.data.bytes(), .label = send.label};
    if (answered) announcement.ticket = send.ticket = tickets_.issue(send);
    if (pushed > 0) {
        announcement.data.kind = wire::DataKind::in_frames;
    } else if (answered && send.data.dense()) {
        announcement.data =
            transport::SingleCopy::expose(*send.to->channel, contiguous_data(send), tickets_.record(send.ticket));
    }
    return announcement;
}

void Sender::revoke_ticket(SendRequest& send) {
    if (send.ticket == 0) return;
    tickets_.revoke(std::exchange(send.ticket, 0));
    // A receiver that sees the user's next stores to the buffer must also see that the ticket is void.
    std::atomic_thread_fence(std::memory_order_release);
}

void Sender::finish(SendRequest& send, bool cancelled) {
    abandon(send);
    send.cancelled = cancelled;
    send.mark_done();
}

}  // namespace weir::p2p
