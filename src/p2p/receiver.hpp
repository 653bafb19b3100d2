#pragma once

#include <map>

#include "p2p/inquirer.hpp"
#include "p2p/lender.hpp"

namespace weir::p2p {

/// The receiving half of the protocol: it matches messages with receives, and delivers their data.
class Receiver : private Listener {
public:
    Receiver(Peers& peers, Budget& budget, Lender& lender, PostedQueue& posted, Inquirer& inquirer,
             std::uint32_t first_serial)
        : peers_(peers),
          budget_(budget),
          lender_(lender),
          posted_(posted),
          inquirer_(inquirer),
          tickets_(first_serial) {}

    void start(ReceiveRequest& receive);
    /// The same if no message is known of, so that nothing can become due. Otherwise it does nothing, and says so.
    [[nodiscard, gnu::always_inline]] bool start_quietly(ReceiveRequest& receive) {
        if (!unexpected_.empty() || !inquirer_.idle()) return false;
        reset(receive);
        posted_.push_back(receive);
        return true;
    }
    /// Turns a claim into a receive.
    void start_claimed(ReceiveRequest& claim, const datatype::Buffer& space);
    void cancel(ReceiveRequest& receive);
    /// Forgets a receive whose request is about to be destroyed.
    void abandon(ReceiveRequest& receive);
    /// Ends every posted receive, as cancelled, and drops the messages that nobody received.
    void close();
    /// Ends the receives that wait for the rest of a message of this peer's, as cancelled.
    void close(Peer& peer);

    /// Looks at what is known here, and otherwise has stalled senders asked, so that a later call may succeed.
    [[nodiscard]] std::optional<Receipt> try_probe(const Selector& selector);
    /// The same, and if there is a message, `claim` is started so that it is sure to get that one.
    [[nodiscard]] std::optional<Receipt> try_claim(ReceiveRequest& claim);

    [[nodiscard]] const Arrival* latest_stored(const Envelope& pattern) { return unexpected_.latest_match(pattern); }

    /// Copies long messages straight from senders that do not send them, as while they compute. True if any was.
    bool pull_from_absent_senders();

    /// Whether a receive could take the next message that matches it with no request: none waits here, or is known of.
    [[nodiscard]] bool may_take_straight(const Envelope& pattern) {
        return inquirer_.idle() && unexpected_.earliest_match(pattern) == nullptr;
    }

    /// After that, gives it a short message. False if the message is not for it, or does not fit.
    [[nodiscard, gnu::always_inline]] bool take_straight(const Incoming& receive, Peer& peer, const Envelope& envelope,
                                                         std::span<const std::byte> data) {
        if (!matches(receive.selector.pattern, envelope) || std::ssize(data) > receive.space.bytes() ||
            posted_.earliest_match(envelope) != nullptr) {
            return false;
        }
        store(data, receive.space, receive.sink, 0);
        lender_.on_consumed(peer, wire::cost(std::ssize(data)));
        return true;
    }

    [[gnu::always_inline]] void on_eager(Peer& peer, const Envelope& envelope, std::span<const std::byte> data) {
        ReceiveRequest* receive = posted_.earliest_match(envelope);
        const auto bytes = static_cast<Count>(data.size());
        if (receive == nullptr || receive->role != ReceiveRequest::Role::receive) {
            return on_pushed(peer, Envelope(envelope), {.bytes = bytes, .data = {wire::DataKind::in_frames}}, data);
        }
        unpost(*receive);
        receive->source = envelope.source;
        receive->tag = envelope.tag;
        receive->message_bytes = bytes;
        deliver(*receive, data);
        lender_.on_consumed(peer, wire::cost(bytes));
        receive->mark_done();
    }

    /// `data` is the part of the message that came in its first frame.
    void on_pushed(Peer& peer, const Envelope& envelope, const wire::Announcement& message,
                   std::span<const std::byte> data);
    void on_body(Peer& peer, Ticket ticket, std::span<const std::byte> piece);
    /// Where the next piece for `on_body` belongs, if it can be put there beforehand.
    [[nodiscard]] std::span<std::byte> place_for(const Peer& peer, Ticket ticket) const;
    void on_offer(Peer& peer, const Envelope& envelope, const wire::Offer& offer);
    void on_withdraw(Peer& peer, const Envelope& envelope, Ticket ticket);
    void on_blocked(Peer& peer, const Envelope& envelope, const wire::Blocked& blocked);

    /// The peers that wait for a send which no receive has matched, and which is not being taken in.
    [[nodiscard]] bool may_have_blocked_senders() const { return !blocked_senders_.empty(); }
    void for_each_blocked_sender(FunctionRef<void(Peer&)> visit);
    /// What the budget must have available for such a peer to go on.
    [[nodiscard]] static Count room_wanted(const Peer& peer);
    /// Lets it go on, by credit or by buffering a message. False if the budget has no room, or the process no memory.
    bool take_in(Peer& peer);

    [[nodiscard]] Count unexpected_messages() const { return unexpected_.size(); }
    [[nodiscard]] const MatchQueue<Arrival>& unexpected() const { return unexpected_; }

    /// Writes what is due. False if there is no room.
    [[nodiscard]] bool flush(Peer& peer);

    /// How many ranks take turns on this host's cores, or zero if each has its own.
    int crowd = 0;

private:
    static void reset(ReceiveRequest& receive) {
        receive.cancelled = false;
        receive.arrived = 0;
        receive.stage = ReceiveStage::posted;
        receive.mark_started();
    }

    void unpost(ReceiveRequest& receive) {
        inquirer_.on_leaving(receive);
        posted_.remove(receive);
    }

    /// Takes the next piece of the message, and drops what the buffer has no room for.
    [[gnu::always_inline]] static void deliver(ReceiveRequest& receive, std::span<const std::byte> piece) {
        const Count offset = receive.arrived;
        const Count bytes = std::min(std::ssize(piece), receive.space.bytes() - offset);
        if (bytes > 0) store(piece.first(bytes), receive.space, receive.sink, offset);
        receive.arrived = offset + std::ssize(piece);
    }

    [[gnu::always_inline]] static void store(std::span<const std::byte> piece, const datatype::Buffer& space,
                                             Sink* sink, Count offset) {
        if (sink != nullptr) return sink->take(offset, piece);
        if (!space.dense()) return datatype::unpack(piece, datatype::Buffer(space), offset);
        std::byte* place = space.data() + offset;
        if (place == piece.data()) return;
        piece.size() >= transport::common_payload ? datatype::unpack(piece, datatype::Buffer(space), offset)
                                                  : copy_bytes(piece, place);
    }

    [[nodiscard]] bool gains_by_pulling(const ReceiveRequest& receive) const;
    void deliver_fetched(ReceiveRequest& receive, std::span<const std::byte> piece) const;
    void match_stored(ReceiveRequest& receive, Arrival& arrival);
    void answer_probe(ReceiveRequest& probe, const Notice& notice);
    void begin(ReceiveRequest& receive, const Notice& notice, std::span<const std::byte> data);
    [[nodiscard]] Arrival& keep(const Notice& notice);
    void forget_ticket(const Arrival& arrival);
    void begin_stored(ReceiveRequest& receive, Arrival& arrival);
    void after_push(ReceiveRequest& receive);
    void answer(ReceiveRequest& receive);
    void release(Arrival& arrival);
    /// The same for one that nobody has received.
    void discard(Arrival& arrival);
    void stop_fetching(ReceiveRequest& receive);
    /// Reads the rest of a message whose sender has exposed it. It tries once only.
    [[nodiscard]] bool pull(ReceiveRequest& receive);

    [[nodiscard]] static bool is_being_taken_in(const Arrival& arrival);
    void begin_intake(Arrival& arrival);
    /// An intake has ended.
    void on_done(Request& request) noexcept override;
    void abandon_intake(BlockedSends& sends);
    void free_buffer(const Arrival& arrival);

    Peers& peers_;
    Budget& budget_;
    Lender& lender_;
    PostedQueue& posted_;
    Inquirer& inquirer_;
    MatchQueue<Arrival> unexpected_;
    /// The stored messages whose senders await an answer.
    std::map<std::pair<const Peer*, Ticket>, Arrival*> by_ticket_;
    /// Some of them may be blocked no longer.
    List<Peer, &Peer::among_blocked_senders> blocked_senders_;
    List<ReceiveRequest, &ReceiveRequest::in_order> fetching_;
    Count fetching_bytes_ = 0;
    /// Whether they have been too long for the cache together, since there last were none.
    bool fetches_overflow_cache_ = false;
    Tickets<ReceiveRequest> tickets_;
};

}  // namespace weir::p2p
