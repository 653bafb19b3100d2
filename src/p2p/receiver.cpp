// How a message is matched and delivered. receiver_intake.cpp has how one is buffered for a blocked sender.

#include "p2p/receiver.hpp"

#include <algorithm>
#include <tuple>

#include "base/bytes.hpp"
#include "base/streaming.hpp"

namespace weir::p2p {
namespace {

using Role = ReceiveRequest::Role;

void note_message(ReceiveRequest& receive, const Notice& notice) {
    receive.sender = notice.sender;
    receive.source = notice.envelope.source;
    receive.tag = notice.envelope.tag;
    receive.message_bytes = notice.message.bytes;
}

void hold(ReceiveRequest& claim, Arrival& arrival) {
    note_message(claim, arrival);
    claim.held = &arrival;
    arrival.matched = true;
    claim.mark_done();
}

/// The length of the part of the message that the buffer takes.
Count wanted(const ReceiveRequest& receive) { return std::min(receive.message_bytes, receive.space.bytes()); }

/// Where the rest of the message goes. Empty unless it is copied there as it is.
std::span<std::byte> rest_of_buffer(const ReceiveRequest& receive) {
    const Count left = wanted(receive) - receive.arrived;
    if (receive.sink != nullptr || !receive.space.dense() || left <= 0) return {};
    return {receive.space.data() + receive.arrived, static_cast<std::size_t>(left)};
}

}  // namespace

void Receiver::start(ReceiveRequest& receive) {
    Arrival* arrival = unexpected_.earliest_match(receive.envelope);
    reset(receive);
    if (receive.role != Role::probe) inquirer_.notes.forget_matching(receive.envelope);
    if (arrival != nullptr) return match_stored(receive, *arrival);
    posted_.push_back(receive);
    inquirer_.on_posted(receive);
}

void Receiver::match_stored(ReceiveRequest& receive, Arrival& arrival) {
    if (receive.role == Role::probe) {
        note_message(receive, arrival);
        return receive.mark_done();
    }
    unexpected_.remove(arrival);
    if (receive.role == Role::claim) return hold(receive, arrival);
    begin_stored(receive, arrival);
}

void Receiver::start_claimed(ReceiveRequest& claim, const datatype::Buffer& space) {
    claim.role = Role::receive;
    claim.space.assign(space);
    if (claim.held == nullptr) return;
    claim.mark_started();
    begin_stored(claim, *std::exchange(claim.held, nullptr));
}

void Receiver::cancel(ReceiveRequest& receive) {
    if (receive.done() || receive.stage != ReceiveStage::posted || receive.promised) return;
    unpost(receive);
    receive.cancelled = true;
    receive.mark_done();
}

void Receiver::abandon(ReceiveRequest& receive) {
    if (receive.held != nullptr) return discard(*std::exchange(receive.held, nullptr));
    switch (receive.stage) {
        case ReceiveStage::posted: return unpost(receive);
        case ReceiveStage::filling: receive.sender->in.filling = nullptr; return;
        case ReceiveStage::answering: return receive.sender->in.answering.remove(receive);
        case ReceiveStage::fetching: return stop_fetching(receive);
        case ReceiveStage::inheriting: return;
    }
}

void Receiver::close() {
    while (ReceiveRequest* receive = posted_.front()) {
        unpost(*receive);
        receive->cancelled = true;
        receive->mark_done();
    }
    while (Arrival* arrival = unexpected_.front()) {
        unexpected_.remove(*arrival);
        discard(*arrival);
    }
}

void Receiver::close(Peer& peer) {
    const auto end = [&](ReceiveRequest& receive) {
        abandon(receive);
        receive.cancelled = true;
        receive.mark_done();
    };
    if (peer.in.filling != nullptr) end(*peer.in.filling);
    while (!peer.in.answering.empty()) end(*peer.in.answering.front());
    for (ReceiveRequest* next = fetching_.front(); next != nullptr;) {
        ReceiveRequest& receive = *std::exchange(next, fetching_.after(*next));
        if (receive.sender == &peer) end(receive);
    }
    if (blocked_senders_.contains(peer)) blocked_senders_.remove(peer);
}

std::optional<Receipt> Receiver::try_probe(const Selector& selector) {
    if (const Arrival* arrival = unexpected_.earliest_match(selector.pattern)) {
        return Receipt{arrival->envelope.source, arrival->envelope.tag, arrival->message.bytes};
    }
    if (const ProbeNotes::Note* note = inquirer_.notes.find(selector.pattern)) {
        return Receipt{note->envelope.source, note->envelope.tag, note->bytes};
    }
    inquirer_.on_probe_missed(selector);
    return std::nullopt;
}

std::optional<Receipt> Receiver::try_claim(ReceiveRequest& claim) {
    const std::optional<Receipt> found = try_probe({claim.from, claim.envelope});
    if (!found) return std::nullopt;
    // No posted receive matches the message, and it is its sender's earliest with its tag.
    claim.envelope = {claim.envelope.context, found->source, found->tag};
    if (unexpected_.earliest_match(claim.envelope) == nullptr)
        claim.from = inquirer_.notes.find(claim.envelope)->sender;
    claim.role = Role::claim;
    claim.promised = true;
    start(claim);
    return found;
}

void Receiver::on_pushed(Peer& peer, const Envelope& envelope, const wire::Announcement& message,
                         std::span<const std::byte> data) {
    const Notice notice{envelope, &peer, message, wire::cost(message.pushed(), message.ticket != 0)};
    if (notice.cost > peer.account.lent) {
        fail(ErrorClass::intern, "rank {} pushed {} bytes without the credit", peer.process.rank, message.pushed());
    }
    ReceiveRequest* receive = posted_.earliest_match(envelope);
    for (; receive != nullptr && receive->role == Role::probe; receive = posted_.earliest_match(envelope)) {
        answer_probe(*receive, notice);
    }
    if (receive != nullptr && receive->role == Role::receive) {
        unpost(*receive);
        lender_.on_consumed(peer, notice.cost);
        return begin(*receive, notice, data);
    }

    Arrival& arrival = keep(notice);
    copy_bytes(data, arrival.data());
    arrival.filled = static_cast<Count>(data.size());
    if (arrival.filled < message.pushed()) peer.in.storing = &arrival;
    lender_.on_stored(peer, notice.cost);
    if (receive == nullptr) {
        peers_.witness.raise_event(Event::unexpected_message, envelope.source, envelope.tag, message.bytes);
        return unexpected_.push_back(arrival);
    }
    unpost(*receive);
    hold(*receive, arrival);
}

void Receiver::on_body(Peer& peer, Ticket ticket, std::span<const std::byte> piece) {
    if (ticket != 0) {
        // The receive is gone if it has pulled the data itself.
        ReceiveRequest* receive = tickets_.find(ticket);
        if (receive == nullptr || receive->sender != &peer) return;
        deliver_fetched(*receive, piece);
        if (receive->arrived < wanted(*receive)) return;
        stop_fetching(*receive);
        receive->mark_done();
    } else if (ReceiveRequest* receive = peer.in.filling) {
        deliver(*receive, piece);
        if (receive->arrived < receive->message_bytes) return;
        peer.in.filling = nullptr;
        after_push(*receive);
    } else if (Arrival* arrival = peer.in.storing) {
        const Count bytes = std::min(static_cast<Count>(piece.size()), arrival->message.pushed() - arrival->filled);
        copy_bytes(piece.first(bytes), arrival->data() + arrival->filled);
        arrival->filled += bytes;
        if (arrival->filled == arrival->message.pushed()) peer.in.storing = nullptr;
    }
}

void Receiver::deliver_fetched(ReceiveRequest& receive, std::span<const std::byte> piece) const {
    const std::span<std::byte> place = fetches_overflow_cache_ ? rest_of_buffer(receive) : std::span<std::byte>();
    if (place.size() < piece.size() || place.data() == piece.data()) return deliver(receive, piece);
    stream_bytes(piece, place.data());
    receive.arrived += std::ssize(piece);
}

std::span<std::byte> Receiver::place_for(const Peer& peer, Ticket ticket) const {
    const ReceiveRequest* receive = ticket != 0 ? tickets_.find(ticket) : peer.in.filling;
    return receive != nullptr && receive->sender == &peer ? rest_of_buffer(*receive) : std::span<std::byte>();
}

void Receiver::on_offer(Peer& peer, const Envelope& envelope, const wire::Offer& offer) {
    const Notice notice{envelope, &peer, offer.message};
    inquirer_.learn(peer, offer.report);
    ReceiveRequest* receive = posted_.earliest_match(envelope);
    while (receive != nullptr && receive->role == Role::probe && Inquirer::entitled(peer, *receive)) {
        const int asked_tag = receive->envelope.tag;
        answer_probe(*receive, notice);
        receive = posted_.earliest_match(envelope);
        if (receive == nullptr) inquirer_.notes.add(notice, asked_tag, true);
    }
    if (receive == nullptr || !Inquirer::entitled(peer, *receive)) return inquirer_.close_offer(notice, false);

    Arrival* claimed = receive->role == Role::claim ? &keep(notice) : nullptr;
    ++peer.account.receipts;
    peer.account.blocked = false;
    inquirer_.close_offer(notice, true);
    unpost(*receive);
    if (claimed != nullptr) return hold(*receive, *claimed);
    begin(*receive, notice, {});
}

void Receiver::on_withdraw(Peer& peer, const Envelope& envelope, Ticket ticket) {
    bool withdrawn = false;
    if (ticket == 0) {
        withdrawn = true;
        const ReceiveRequest* receive = posted_.any_promised() ? posted_.earliest_match(envelope) : nullptr;
        for (; receive != nullptr && withdrawn; receive = PostedQueue::after(*receive)) {
            withdrawn = !receive->promised || receive->envelope != envelope;
        }
    } else {
        const auto found = by_ticket_.find({&peer, ticket});
        withdrawn = found != by_ticket_.end() && !found->second->matched;
        if (withdrawn) {
            Arrival* arrival = found->second;
            unexpected_.remove(*arrival);
            discard(*arrival);
        }
    }
    if (withdrawn) inquirer_.notes.forget_matching(envelope);
    peer.in.cancel_verdict = withdrawn ? wire::Kind::withdrawn : wire::Kind::too_late;
    peers_.mark_busy(peer);
}

void Receiver::answer_probe(ReceiveRequest& probe, const Notice& notice) {
    unpost(probe);
    note_message(probe, notice);
    probe.mark_done();
}

void Receiver::begin(ReceiveRequest& receive, const Notice& notice, std::span<const std::byte> data) {
    note_message(receive, notice);
    receive.send_ticket = notice.message.ticket;
    receive.exposed = notice.message.data;
    if (notice.message.label != 0) receive.mistyped = peers_.witness.objects_to(receive, notice.message.label);
    if (receive.exposed.in_shared_memory()) {
        // If the read fails, the answer asks for the data.
        std::ignore = pull(receive);
        return after_push(receive);
    }
    deliver(receive, data);
    if (receive.arrived == notice.message.pushed()) return after_push(receive);
    receive.stage = ReceiveStage::filling;
    notice.sender->in.filling = &receive;
}

Arrival& Receiver::keep(const Notice& notice) {
    Arrival& arrival = Arrival::make(notice);
    if (notice.message.ticket == 0) return arrival;
    try {
        if (!by_ticket_.try_emplace({notice.sender, notice.message.ticket}, &arrival).second) {
            fail(ErrorClass::intern, "rank {} sent two messages with one ticket", notice.sender->process.rank);
        }
    } catch (...) {
        arrival.destroy();
        throw;
    }
    return arrival;
}

void Receiver::forget_ticket(const Arrival& arrival) {
    by_ticket_.erase({arrival.sender, arrival.message.ticket});
    if (const auto& blocked = arrival.sender->in.blocked)
        blocked->announced.erase({arrival.missing(), arrival.message.ticket});
}

void Receiver::begin_stored(ReceiveRequest& receive, Arrival& arrival) {
    if (is_being_taken_in(arrival)) {
        note_message(receive, arrival);
        receive.stage = ReceiveStage::inheriting;
        receive.held = &arrival;
        arrival.sender->in.blocked->heir = &receive;
        return;
    }
    ++arrival.sender->account.receipts;
    begin(receive, arrival, {arrival.data(), static_cast<std::size_t>(arrival.filled)});
    release(arrival);
}

void Receiver::discard(Arrival& arrival) {
    peers_.single_copy.release(arrival.message.data);
    release(arrival);
}

void Receiver::after_push(ReceiveRequest& receive) {
    if (receive.send_ticket == 0) return receive.mark_done();
    answer(receive);
}

void Receiver::answer(ReceiveRequest& receive) {
    receive.stage = ReceiveStage::answering;
    receive.sender->in.answering.push_back(receive);
    peers_.mark_busy(*receive.sender);
}

void Receiver::release(Arrival& arrival) {
    Peer& sender = *arrival.sender;
    if (sender.in.storing == &arrival) sender.in.storing = nullptr;
    if (is_being_taken_in(arrival)) abandon_intake(*sender.in.blocked);
    if (arrival.message.ticket != 0) forget_ticket(arrival);
    if (arrival.buffer != nullptr) free_buffer(arrival);
    if (arrival.cost > 0) lender_.on_released(sender, arrival.cost);
    arrival.destroy();
}

void Receiver::stop_fetching(ReceiveRequest& receive) {
    fetching_.remove(receive);
    fetching_bytes_ -= wanted(receive);
    if (fetching_.empty()) fetches_overflow_cache_ = false;
    tickets_.revoke(receive.ticket);
}

/// Where the channel does not favour it, one copy by the kernel beats two through the ring only if those cannot run
/// side by side, nor within the cache.
bool Receiver::gains_by_pulling(const ReceiveRequest& receive) const {
    if (wanted(receive) <= wire::longest_push) return false;
    const Count own = std::min(wanted(receive), gib);
    const Count under_way = std::max({own, own * crowd, fetching_bytes_});
    const bool favoured = receive.space.dense() && under_way >= receive.sender->channel->reading_pays_from();
    return favoured || overflows_cache(own * crowd);
}

bool Receiver::flush(Peer& peer) {
    if (!peers_.say_due(peer, peer.in.cancel_verdict)) return false;
    while (ReceiveRequest* receive = peer.in.answering.front()) {
        if (gains_by_pulling(*receive)) std::ignore = pull(*receive);
        const Count bytes = receive->arrived < wanted(*receive) ? wanted(*receive) : 0;
        receive->ticket = bytes > 0 ? tickets_.issue(*receive) : 0;
        const wire::Fetch fetch{receive->send_ticket, receive->ticket, bytes, receive->takes_in};
        if (!peers_.say(peer, wire::Kind::fetch, {}, fetch)) {
            if (bytes > 0) tickets_.revoke(receive->ticket);
            return false;
        }
        peer.in.answering.remove(*receive);
        if (bytes == 0) {
            receive->mark_done();
        } else {
            receive->stage = ReceiveStage::fetching;
            fetching_.push_back(*receive);
            fetching_bytes_ += bytes;
            fetches_overflow_cache_ = fetches_overflow_cache_ || overflows_cache(fetching_bytes_);
        }
    }
    return true;
}

bool Receiver::pull_from_absent_senders() {
    bool any = false;
    for (ReceiveRequest* next = fetching_.front(); next != nullptr;) {
        ReceiveRequest& receive = *std::exchange(next, fetching_.after(*next));
        if (!pull(receive)) continue;
        stop_fetching(receive);
        answer(receive);
        any = true;
    }
    return any;
}

bool Receiver::pull(ReceiveRequest& receive) {
    const transport::DataDescriptor data = std::exchange(receive.exposed, {});
    // After a read that fails, the sender's pieces are delivered over what was read. A sink takes each only once.
    if (receive.sink != nullptr && data.kind != wire::DataKind::staged) return false;
    const auto take = [&](Count offset, std::span<const std::byte> piece) {
        store(piece, receive.space, receive.sink, offset);
    };
    std::byte* buffer = receive.sink == nullptr && receive.space.dense() ? receive.space.data() : nullptr;
    const bool read = peers_.single_copy.read(*receive.sender->channel, data, receive.send_ticket,
                                              {receive.arrived, wanted(receive), buffer, take});
    peers_.single_copy.release(data);
    if (read) receive.arrived = wanted(receive);
    return read;
}

}  // namespace weir::p2p
