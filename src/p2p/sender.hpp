#pragma once

#include "base/budget.hpp"
#include "base/function_ref.hpp"
#include "p2p/peers.hpp"

namespace weir::p2p {

/// The sending half of the protocol. A message is pushed if there is credit for it. Otherwise it waits in its peer's
/// backlog, from where credit pushes it on or the receiver pulls it.
class Sender : private Listener {
public:
    Sender(Peers& peers, Budget& budget, int ranks, std::uint32_t first_serial);

    /// Writes a short message that needs no request, if nothing is ahead of it and there is credit and room.
    [[nodiscard, gnu::always_inline]] bool try_send(const Outgoing& message) {
        Outbound& out = message.to->out;
        const Count bytes = message.data.bytes();
        const Count cost = wire::cost(bytes);
        if (bytes > out.longest_at_once || cost > out.credit || !is_clear(out) || needs_answer(out, message.mode)) {
            return false;
        }
        if (message.data.dense()
                ? !peers_.write_eager(*message.to, message.envelope, std::span(message.data.data(), bytes))
                : !write_packed(*message.to, message.envelope, message.data)) {
            return false;
        }
        spend(out, message.mode, cost);
        return true;
    }

    void start(SendRequest& send);
    void cancel(SendRequest& send);
    /// Forgets a send whose request is about to be destroyed.
    void abandon(SendRequest& send);
    /// Ends every send that is left, as cancelled.
    void close();
    /// The same for the sends to one peer.
    void close(Peer& peer);

    /// The budget that buffering this send would take, or nothing if buffering would not complete it.
    [[nodiscard]] static std::optional<Count> buffering_cost(const SendRequest& send);
    /// Completes the send by moving its data to a copy, which keeps its place. False if the budget has no room.
    bool try_buffer(SendRequest& send);
    /// Whether a send to some peer was spilled, and nothing has moved there since.
    [[nodiscard]] bool spilling() const { return spilling_peers_ > 0; }
    /// `visit` may buffer the send that it is shown.
    void for_each_unmatched(FunctionRef<void(SendRequest&)> visit);

    void on_credit(Peer& peer, Count credit);
    void on_recall(Peer& peer);
    void on_question(Peer& peer, wire::Kind kind, const Envelope& pattern);
    void on_verdict(Peer& peer, bool accepted);
    void on_cancel_verdict(Peer& peer, bool withdrawn);
    void on_fetch(Peer& peer, const wire::Fetch& fetch);

    /// Writes what can be written. False if the ring filled up first.
    [[nodiscard]] bool flush(Peer& peer);

private:
    /// Writes an `eager` frame.
    [[gnu::noinline]] bool write_packed(Peer& peer, Envelope envelope, datatype::Buffer data);

    [[nodiscard]] static bool is_clear(const Outbound& out) { return out.backlog.empty() && out.pushing == nullptr; }

    /// The credit without which a send cannot leave the backlog.
    [[nodiscard]] static Count least_cost(const SendRequest& send) {
        const Count bytes = send.data.bytes();
        return wire::cost(bytes <= wire::small_message ? bytes : 0);
    }

    [[nodiscard]] bool needs_answer(const Outbound& out, SendMode mode) const {
        return mode != SendMode::standard && (mode == SendMode::synchronous || out.run_ahead >= run_ahead_window_);
    }

    static void spend(Outbound& out, SendMode mode, Count cost) {
        out.credit -= cost;
        if (mode == SendMode::collective) out.run_ahead += cost;
    }

    // The steps of a flush, in its order.
    bool send_cancel(Peer& peer);
    bool answer_question(Peer& peer);
    bool push_backlog(Peer& peer);
    bool give_back_credit(Peer& peer);
    bool report_backlog(Peer& peer);
    bool write_streams(Peer& peer);

    bool push(SendRequest& send);
    bool deposit(SendRequest& send);
    void begin_push(SendRequest& send, Count bytes);
    bool finish_push(SendRequest& send);
    bool write_body(SendRequest& send);
    Count write_piece(SendRequest& send);
    wire::Announcement announcement(SendRequest& send, Count pushed, bool answered);
    void end_unannounced(Peer& peer);
    void leave_backlog(SendRequest& send);
    void revoke_ticket(SendRequest& send);
    void finish(SendRequest& send, bool cancelled = false);

    /// A buffered copy has been delivered.
    void on_done(Request& request) noexcept override;

    Peers& peers_;
    Budget& budget_;
    Tickets<SendRequest> tickets_;
    Count run_ahead_window_;
    Count spilling_peers_ = 0;
};

}  // namespace weir::p2p
