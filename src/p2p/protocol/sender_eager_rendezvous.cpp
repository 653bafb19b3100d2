// How a send starts, travels and ends. sender_backlog.cpp has what happens while it waits for credit.

#include "p2p/protocol/sender.hpp"

#include <algorithm>
#include <atomic>

namespace weir::p2p {

using wire::FrameKind;

namespace {

std::span<const std::byte> contiguous_data(const SendRequest& send) {
    return {send.data.data(), static_cast<std::size_t>(send.data.bytes())};
}

bool receiver_can_map(const SendRequest& send) {
    return send.data.dense() && transport::SingleCopy::can_map(*send.to->channel, contiguous_data(send));
}

bool fits_eager(Count bytes, const Peer& peer) {
    return bytes <= wire::max_eager_limit || (bytes <= wire::socket_eager_limit && peer.channel->is_socket());
}

bool worth_staging(const SendRequest& send) {
    const Count bytes = send.data.bytes();
    return bytes > transport::common_payload && bytes <= wire::max_eager_limit &&
           (bytes <= wire::eager_limit || !receiver_can_map(send));
}

}  // namespace

Sender::Sender(PeerTable& peers, int ranks, std::uint32_t first_serial)
    : peers_(peers),
      ids_(first_serial),
      // All ranks together lead a root by 2 MiB or so.
      run_ahead_limit_(std::clamp(2 * mib / ranks, wire::always_eager_limit, 512 * kib)) {}

void Sender::start(SendRequest& send) {
    send.cancelled = send.shown = send.was_offered = send.sent_blocked = false;
    send.awaited_since = 0;
    ++in_flight_;
    if (send.mode == SendMode::collective) ++collectives_in_flight_;
    send.stage = SendStage::backlogged;
    send.mark_started();
    Outbound& out = send.to->out;
    out.backlog.push_back(send);
    if (out.hidden++ == 0) out.first_hidden = &send;
    peers_.mark_for_flush(*send.to);
}

void Sender::cancel(SendRequest& send) {
    if (send.done() || send.stage == SendStage::sending_data) return;
    Peer& peer = *send.to;
    peers_.mark_for_flush(peer);
    if (send.stage == SendStage::backlogged && !send.was_offered) return finish(send, true);
    if (peer.out.cancelling != &send && !peer.out.cancels.contains(send)) peer.out.cancels.push_back(send);
}

void Sender::abandon(SendRequest& send) {
    Outbound& out = send.to->out;
    if (send.stage == SendStage::backlogged) {
        leave_backlog(send);
        peers_.mark_for_flush(*send.to);
    } else if (send.stage == SendStage::sending_data) {
        out.data_queue.remove(send);
        send.to->channel->release_source();
    } else if (send.stage == SendStage::sending_eager) {
        out.sending_eager = nullptr;
        send.to->channel->release_source();
    }
    --in_flight_;
    if (send.mode == SendMode::collective) --collectives_in_flight_;
    if (out.blocked == &send) out.blocked = nullptr;
    if (out.offered == &send) out.offered = nullptr;
    if (out.cancelling == &send) out.cancelling = nullptr;
    if (out.cancels.contains(send)) out.cancels.remove(send);
    revoke_id(send);
}

void Sender::close() {
    peers_.for_each([&](Peer& peer) { cancel_unsent(peer); });
    ids_.for_each([&](SendRequest& send) { finish(send, true); });
}

void Sender::close(Peer& peer) {
    cancel_unsent(peer);
    ids_.for_each([&](SendRequest& send) {
        if (send.to == &peer) finish(send, true);
    });
}

void Sender::cancel_unsent(Peer& peer) {
    while (!peer.out.backlog.empty()) finish(*peer.out.backlog.front(), true);
    if (peer.out.sending_eager != nullptr) finish(*peer.out.sending_eager, true);
}

void Sender::on_cancel_reply(Peer& peer, bool cancelled) {
    peer.out.cancel_open = false;
    SendRequest* send = std::exchange(peer.out.cancelling, nullptr);
    if (send != nullptr && cancelled) finish(*send, true);
    peers_.mark_for_flush(peer);
}

void Sender::on_cts(Peer& peer, const wire::Cts& cts) {
    SendRequest* send = ids_.find(cts.send);
    if (send == nullptr || send->to != &peer) return;
    // A network may bring the answer before it tells that the announcement has gone.
    if (send == peer.out.sending_eager && send->offset == send->end) {
        peer.out.sending_eager = nullptr;
        send->stage = SendStage::awaiting_cts;
        peers_.mark_for_flush(peer);
    }
    peer.out.last_buffered = cts.buffered != 0;
    if (peer.out.last_buffered && send->stage == SendStage::awaiting_cts) {
        peers_.observer.raise_event(Event::send_buffered, peer.process.rank, send->envelope.tag, send->data.bytes());
    }
    if (cts.bytes == 0) return finish(*send);
    if (send->stage != SendStage::awaiting_cts || cts.bytes < 0 || cts.bytes > send->data.bytes()) {
        fail(ErrorClass::intern, "rank {} asked for {} bytes that it was not offered", peer.process.rank, cts.bytes);
    }
    send->stage = SendStage::sending_data;
    send->receive_id = cts.receive;
    send->offset = 0;
    send->end = cts.bytes;
    peer.out.data_queue.push_back(*send);
    peers_.mark_for_flush(peer);
}

bool Sender::flush(Peer& peer) {
    return send_cancel(peer) && answer_query(peer) && drain_backlog(peer) && return_credit(peer) &&
           report_backlog(peer) && send_blocked(peer) && drain_data_queue(peer);
}

bool Sender::send_cancel(Peer& peer) {
    Outbound& out = peer.out;
    if (out.cancels.empty() || out.cancel_open || out.offer_open) return true;
    // The receiver must have the whole of a push before it hears that it is withdrawn.
    if (out.sending_eager != nullptr && !finish_eager(*out.sending_eager)) return false;
    SendRequest* send = out.cancels.front();
    if (send == nullptr) return true;
    if (!peers_.send_frame(peer, FrameKind::cancel, send->envelope, send->id)) return false;
    out.cancelling = out.cancels.pop_front();
    out.cancel_open = true;
    return true;
}

bool Sender::drain_backlog(Peer& peer) {
    Outbound& out = peer.out;
    while (true) {
        if (out.sending_eager != nullptr && !finish_eager(*out.sending_eager)) return false;
        SendRequest* head = out.backlog.front();
        if (head == nullptr || out.offer_open || out.cancel_open || min_cost(*head) > out.credit) return true;
        if (!send_first_frame(*head)) return false;
    }
}

bool Sender::send_first_frame(SendRequest& send) {
    Peer& peer = *send.to;
    Outbound& out = peer.out;
    const Count bytes = send.data.bytes();
    if (peers_.single_copy.can_stage(*peer.channel) && worth_staging(send) && send_staged(send)) return true;
    // A push that stopped halfway would leave its receiver waiting for a sender that may be computing by then.
    const auto can_complete = [&] {
        if (bytes <= wire::eager_limit) return send.mode == SendMode::collective || peer.channel->has_room(bytes);
        return peer.channel->has_room(bytes) && !receiver_can_map(send);
    };
    const bool synchronous = needs_cts(out, send.mode);
    const bool whole = bytes <= wire::always_eager_limit ||
                       (wire::cost(bytes, synchronous) <= out.credit && fits_eager(bytes, peer) && can_complete());
    const Count eager_bytes = whole ? bytes : 0;
    const bool wants_cts = !whole || synchronous;
    const bool in_one_frame = !wants_cts && bytes <= transport::common_payload && send.label == 0;

    if (in_one_frame
            ? !write_packed(peer, send.envelope, send.data)
            : !peers_.send_frame(peer, FrameKind::rts, send.envelope, make_rts(send, eager_bytes, wants_cts))) {
        revoke_id(send);
        return false;
    }
    spend(out, send.mode, wire::cost(eager_bytes, wants_cts));
    begin_eager(send, in_one_frame ? 0 : eager_bytes);
    return true;
}

/// Leaves the message in the depot and announces it, if there is room for both.
bool Sender::send_staged(SendRequest& send) {
    Peer& peer = *send.to;
    if (!peer.channel->has_room(0)) return false;
    const Count bytes = send.data.bytes();
    // Issuing may throw, and so comes before the staging.
    if (needs_cts(peer.out, send.mode)) send.id = ids_.issue(send);
    const auto fill = [&](std::span<std::byte> room) { datatype::pack(send.data, 0, room); };
    const wire::Rts message{bytes, send.id, peers_.single_copy.stage(bytes, fill), send.label};
    if (message.data.kind == wire::DataKind::none || !peers_.send_frame(peer, FrameKind::rts, send.envelope, message)) {
        revoke_id(send);
        peers_.single_copy.release(message.data);
        return false;
    }
    spend(peer.out, send.mode, wire::cost(0, send.id != 0));
    if (send.mode == SendMode::collective) peer.out.run_ahead += bytes;
    begin_eager(send, 0);
    return true;
}

/// After the first frame. So many `bytes` are to follow it.
void Sender::begin_eager(SendRequest& send, Count bytes) {
    Outbound& out = send.to->out;
    if (send.id != 0) out.run_ahead = 0;
    leave_backlog(send);
    send.stage = SendStage::sending_eager;
    send.receive_id = 0;
    send.offset = 0;
    send.end = bytes;
    out.sending_eager = &send;
}

bool Sender::write_packed(Peer& peer, Envelope envelope, datatype::Buffer data) {
    const auto fill = [&](std::span<std::byte> payload) { datatype::pack(data, 0, payload); };
    return peers_.write(peer, FrameKind::eager, envelope, data.bytes(), fill);
}

bool Sender::finish_eager(SendRequest& send) {
    if (!write_data(send)) return false;
    send.to->out.sending_eager = nullptr;
    send.stage = SendStage::awaiting_cts;
    if (send.id == 0) finish(send);
    return true;
}

bool Sender::drain_data_queue(Peer& peer) {
    while (SendRequest* send = peer.out.data_queue.front()) {
        if (!write_data(*send)) return false;
        finish(*send);
    }
    return true;
}

/// True once all of it is on its way, so that the send may complete and its rank go off to compute.
bool Sender::write_data(SendRequest& send) {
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
        return peers_.write_piece(peer, send.receive_id, rest, send.end);
    }
    // Where it costs no system call, short transfers take short pieces, so that the receiver starts to copy early.
    const Count wanted =
        peer.channel->needs_flush() ? left : std::max(transport::min_piece_bytes, round_up(send.end / 32, kib));
    const Count bytes = std::min({left, wanted, peer.channel->piece_bytes()});
    const auto fill = [&](std::span<std::byte> payload) { datatype::pack(send.data, send.offset, payload); };
    return peers_.write(peer, FrameKind::data, {.context = send.receive_id}, bytes, fill) ? bytes : 0;
}

wire::Rts Sender::make_rts(SendRequest& send, Count eager_bytes, bool wants_cts) {
    wire::Rts rts{.bytes = send.data.bytes(), .label = send.label};
    if (wants_cts) rts.id = send.id = ids_.issue(send);
    if (eager_bytes > 0) {
        rts.data.kind = wire::DataKind::in_frames;
    } else if (wants_cts && send.data.dense()) {
        rts.data = transport::SingleCopy::expose(*send.to->channel, contiguous_data(send), ids_.record(send.id));
    }
    return rts;
}

void Sender::revoke_id(SendRequest& send) {
    if (send.id == 0) return;
    ids_.revoke(std::exchange(send.id, 0));
    // A receiver that sees the user's next stores to the buffer must also see that the ticket is void.
    std::atomic_thread_fence(std::memory_order_release);
}

void Sender::finish(SendRequest& send, bool cancelled) {
    abandon(send);
    send.cancelled = cancelled;
    send.mark_done();
}

}  // namespace weir::p2p
