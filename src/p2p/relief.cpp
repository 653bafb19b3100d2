#include "p2p/relief.hpp"

#include <algorithm>

#include "base/call.hpp"

namespace weir::p2p {
namespace {

/// A receiver that keeps up has matched a message by then, and a sender that is served has heard so.
constexpr os::Nanoseconds before_blocked = os::millisecond;
constexpr os::Nanoseconds before_intake = os::millisecond;
/// A message is taken in after this long even if the program keeps receiving later ones of its sender's.
constexpr os::Nanoseconds latest_intake = 50 * os::millisecond;

/// With no proof, how long a sender starves before the budget grows: at first; after it has grown for that sender; and
/// right after that, while nothing of the sender's has been received.
constexpr os::Nanoseconds first_patience = 10 * os::second;
constexpr os::Nanoseconds later_patience = os::second;
constexpr os::Nanoseconds least_patience = 20 * os::millisecond;
/// A longer time between two turns was spent on something else than waiting.
constexpr os::Nanoseconds longest_counted_gap = 2 * os::second;
/// A receiver that computes may well come to receive, so its sender's wait is worth a warning only much later.
constexpr int patience_with_computing = 3;

os::Nanoseconds patience_of(const PairClock& clock) { return clock.patience != 0 ? clock.patience : first_patience; }

void advance(PairClock::Span& span, os::Nanoseconds now) {
    const os::Nanoseconds before = std::exchange(span.last_turn, now);
    if (before != 0) span.total += std::min(now - before, longest_counted_gap);
}

void restart_starving(PairClock& clock, os::Nanoseconds patience_if_grown) {
    clock.starved = clock.implicated = {};
    clock.work = {};
    if (clock.patience != 0) clock.patience = patience_if_grown;
}

}  // namespace

Relief::Relief(Protocol& protocol, Budget& budget, const Settings& settings, Place place, HostMemory memory)
    : chain(protocol.peers, place.self, place.ranks, place.round_of_turns > 0),
      warnings(protocol.peers, place.self.job),
      protocol_(protocol),
      budget_(budget),
      growth_(budget, settings.memory_strict, memory),
      place_(place),
      warn_after_(settings.standstill_warning * os::second) {}

void Relief::on_turn(IdleTurn& turn) {
    if (protocol_.sender.under_way() > 0) report_blocked_sends(turn);
    if (protocol_.receiver.may_have_blocked_senders()) {
        serve_blocked_senders(turn);
    } else if (turn.waited() >= before_intake && growth_.shrink_if_wanted()) {
        protocol_.on_budget_resized();
    }
    chain.on_turn(turn);
    warnings.flush();
    if (deferred != nullptr) deferred->on_turn(turn);
}

void Relief::report_blocked_sends(IdleTurn& turn) {
    const auto report_in_time = [&](SendRequest& send) {
        if (!Sender::blocks_unsaid(send)) return;
        if (send.awaited_since == 0) send.awaited_since = turn.now;
        const os::Nanoseconds left = send.awaited_since + before_blocked + place_.round_of_turns - turn.now;
        if (left > 0 && !send.to->out.buffers) return turn.come_back_in(left);
        protocol_.sender.report_blocked(send, Call::name());
    };
    turn.awaited([&](Request& request) {
        if (SendRequest* send = request.as_send()) report_in_time(*send);
    });

    // The search is repeated so seldom that it takes a small share of the time.
    if (protocol_.sender.collectives_under_way() == 0 || turn.now < next_search_) return;
    for_each_collective_send(report_in_time);
    next_search_ = turn.now + least_patience + protocol_.sender.records() * os::microsecond;
}

/// What a call waits for may depend on a nonblocking collective that nobody waits for.
void Relief::for_each_collective_send(FunctionRef<void(SendRequest&)> visit) {
    if (protocol_.sender.collectives_under_way() == 0) return;
    protocol_.sender.for_each_unmatched([&](SendRequest& send) {
        if (send.mode == SendMode::collective) visit(send);
    });
}

void Relief::for_each_awaited_send(Awaited awaited, FunctionRef<void(SendRequest&)> visit) {
    awaited([&](Request& request) {
        if (SendRequest* send = request.as_send()) visit(*send);
    });
    for_each_collective_send(visit);
}

void Relief::serve_blocked_senders(IdleTurn& turn) {
    const Dependency dependency = turn.alone ? Dependency::of(turn) : Dependency{};
    Peer* const partner = dependency.partner;
    const auto waits_for_another_than = [&](const Peer& peer) {
        return partner != nullptr && partner->outsider == 0 && partner != &peer;
    };
    const std::optional<int> answerer = chain.take_answer();
    Peer* neediest = nullptr;

    protocol_.receiver.for_each_blocked_sender([&](Peer& peer) {
        PairClock& clock = peer.in.blocked->clock;
        if (clock.blocked_since == 0) clock.blocked_since = turn.now;
        if (std::exchange(clock.receipts, peer.account.receipts) != peer.account.receipts || clock.unread_since == 0) {
            clock.unread_since = turn.now;
            restart_starving(clock, later_patience);
        }
        const bool head_to_head = partner == &peer && dependency.sends;
        if (!head_to_head && turn.now - clock.unread_since < before_intake &&
            turn.now - clock.blocked_since < latest_intake) {
            return turn.come_back_in(before_intake);
        }
        if (protocol_.receiver.take_in(peer) || !has_starved_for_long(peer, turn, waits_for_another_than(peer))) return;
        if (neediest == nullptr || &peer == partner || peer.process.rank == answerer) neediest = &peer;
    });
    if (neediest == nullptr) return;

    PairClock& clock = neediest->in.blocked->clock;
    // Ranks that are blocked in sends to each other need buffering, whatever their other threads compute.
    const bool blocked_throughout = dependency.bufferable && turn.began <= clock.work.time();
    if (!blocked_throughout && clock.work.computed_since(turn.now, crowded())) {
        restart_starving(clock, later_patience);
        return warn_of_starving(*neediest, turn, false);
    }
    if (waits_for_another_than(*neediest) && !answerer) {
        return chain.trace(*partner, turn.now, std::min(patience_of(clock), later_patience));
    }
    if (grow_for(*neediest, false)) return;
    restart_starving(clock, later_patience);
    warn_of_starving(*neediest, turn, true);
}

bool Relief::has_starved_for_long(Peer& peer, IdleTurn& turn, bool waits_for_another) {
    PairClock& clock = peer.in.blocked->clock;
    const os::Nanoseconds patience = patience_of(clock);
    advance(clock.starved, turn.now);
    // One poll after a long wait for a rank that computed is no sign of a standstill, so such turns count apart.
    if (!waits_for_another) advance(clock.implicated, turn.now);
    turn.come_back_in(std::min(patience / 2, later_patience / 4));

    if (clock.starved.total < patience / 5) return false;
    WorkMeter::keep_timing(turn.polls());
    if (clock.work.time() == 0) clock.work = WorkMeter::Reading(turn.now);
    const PairClock::Span& span = waits_for_another ? clock.starved : clock.implicated;
    return span.total >= patience && turn.now - clock.work.time() >= patience / 2;
}

void Relief::warn_of_starving(const Peer& peer, const IdleTurn& turn, bool refused) {
    const PairClock& clock = peer.in.blocked->clock;
    const os::Nanoseconds time = turn.now - std::max(clock.unread_since, clock.blocked_since);
    if (warn_after_ == 0 || time < warn_after_ * (refused ? 1 : patience_with_computing)) return;
    if (warnings.given(JobWarnings::sender_starves)) return;
    const std::string cause =
        refused ? growth_.explain_refusal(Receiver::room_wanted(peer))
                : text(
                      "  cause: the receiver's budget of {} has no room for the message, and does not grow while that "
                      "rank computes\n"
                      "  try:   if it computes until it hears from the sender, post the receives first, or raise "
                      "WEIR_MEMORY\n",
                      size_text(budget_.limit()));
    warnings.give(JobWarnings::sender_starves, text("weir: warning: {}, and has done so for {} s\n{}"
                                                    "  now:   the job goes on; WEIR_STANDSTILL_WARNING sets the time\n",
                                                    describe_wait(peer), time / os::second, cause));
}

bool Relief::grow_for(Peer& peer, bool proven) {
    const Count before = budget_.limit();
    const Count room = Receiver::room_wanted(peer);
    // With room in the budget, it is the process that has no memory, and only a proof makes that an error.
    if (room <= budget_.available() || !growth_.grow(room)) return false;
    protocol_.peers.witness.raise_event(Event::budget_grown, before, budget_.limit());
    protocol_.on_budget_resized();
    if (!warnings.given(JobWarnings::budget_grows)) {
        warnings.give(
            JobWarnings::budget_grows,
            text("weir: warning: {}, and {}\n"
                 "  cause: the program counts on more buffering than WEIR_MEMORY={} allows\n"
                 "  now:   the receiver's budget grows to {}; budgets keep doubling where needed, up to {} on a host\n"
                 "  try:   post the receives first, or raise WEIR_MEMORY; WEIR_MEMORY_STRICT=1 makes this an error\n",
                 describe_wait(peer), proven ? "no rank can go on" : "that rank has long waited for something else",
                 size_text(before), size_text(budget_.limit()), size_text(growth_.ceiling())));
    }
    PairClock& clock = peer.in.blocked->clock;
    clock.patience = least_patience;
    restart_starving(clock, least_patience);
    protocol_.receiver.take_in(peer);
    return true;
}

Peer* Relief::cheapest_blocked_sender() {
    Peer* cheapest = nullptr;
    protocol_.receiver.for_each_blocked_sender([&](Peer& peer) {
        if (cheapest == nullptr || Receiver::room_wanted(peer) < Receiver::room_wanted(*cheapest)) cheapest = &peer;
    });
    return cheapest;
}

Relief::Prospect Relief::prospect(Awaited awaited) {
    bool unsaid = false;
    for_each_awaited_send(awaited, [&](SendRequest& send) { unsaid = unsaid || Sender::blocks_unsaid(send); });
    if (unsaid || deferred != nullptr) return Prospect::within_budget;
    const Peer* cheapest = cheapest_blocked_sender();
    if (cheapest == nullptr) return Prospect::none;
    const Count room = Receiver::room_wanted(*cheapest);
    return room <= budget_.available() ? Prospect::within_budget
           : growth_.possible(room)    ? Prospect::by_growing
                                       : Prospect::beyond_reach;
}

void Relief::act_within_budget(Awaited awaited) {
    for_each_awaited_send(awaited, [&](SendRequest& send) { protocol_.sender.report_blocked(send, Call::name()); });
    if (deferred != nullptr) deferred->on_standstill(awaited);
    protocol_.receiver.for_each_blocked_sender([&](Peer& peer) {
        if (Receiver::room_wanted(peer) <= budget_.available() && !protocol_.receiver.take_in(peer)) {
            throw std::bad_alloc();
        }
    });
}

void Relief::grow_at_standstill(Peer* partner) {
    bool partner_is_blocked = false;
    protocol_.receiver.for_each_blocked_sender([&](Peer& peer) { partner_is_blocked |= &peer == partner; });
    if (partner_is_blocked && grow_for(*partner, true)) return;
    if (Peer* cheapest = cheapest_blocked_sender()) grow_for(*cheapest, true);
}

std::string Relief::explain_refusal() {
    const Peer* cheapest = cheapest_blocked_sender();
    if (cheapest == nullptr) return "";
    const Count room = Receiver::room_wanted(*cheapest);
    return room <= budget_.available() || growth_.possible(room) ? "" : growth_.explain_refusal(room);
}

std::string Relief::describe_wait(const Peer& sender) const {
    const BlockedSends& sends = *sender.in.blocked;
    const auto [name, envelope] = protocol_.peers.witness.mention(Witness::Way::from, &sender, sends.envelope);
    return text("{}: {} waits for rank {} to receive {}{}", name, sends.notice.call.data(), place_.self.rank,
                size_text(sends.notice.bytes), envelope);
}

}  // namespace weir::p2p
