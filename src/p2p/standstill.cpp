#include "p2p/standstill.hpp"

#include "base/limits.hpp"
#include "base/parked_threads.hpp"
#include "bootstrap/foreign_code.hpp"
#include "p2p/acquaintance.hpp"

namespace weir::p2p {
namespace {

using Command = Census::Command;
using Tally = Census::Tally;

/// Calls are timed only in a silence of this length, and then judged over stretches of it.
constexpr os::Nanoseconds work_stretch = 200 * os::millisecond;
/// The census gives the fuller report, if all ranks come to take part in this time.
constexpr os::Nanoseconds census_head_start = 2 * os::second;
constexpr os::Nanoseconds before_parked_threads = 2 * os::second;

}  // namespace

void Standstill::on_frame(ProcessId from, transport::Header header, std::span<const std::byte> payload) {
    const wire::Kind kind = wire::kind_of(header);
    if (from.job != self_.job) fail(ErrorClass::intern, "another job sent a frame of kind {}", static_cast<int>(kind));
    if (kind >= wire::Kind::census_order) return census_.on_frame(kind, payload);
    const Peer& peer = peers_[from];
    switch (kind) {
        case wire::Kind::trace: relief_.chain.on_trace(wire::read<wire::Trace>(payload)); break;
        case wire::Kind::traced: relief_.chain.on_traced(peer); break;
        case wire::Kind::ask_finalized: finalized_partners_.on_question(peer); break;
        case wire::Kind::finalized: finalized_partners_.on_answer(peer); break;
        default: relief_.warnings.on_warning(wire::envelope_of(header).tag, payload);
    }
    peers_.count_received(peer);
    ++peers_.traffic.chatter;
}

void Standstill::look_for_finalized_partner(Wait& wait, IdleTurn& turn) {
    if (finishing) {
        relief_.chain.drop_traces();
        return finalized_partners_.answer();
    }
    const Peer* partner = finalized_partners_.find(turn);
    if (partner == nullptr || wait.done()) return;
    if (wait.hopeless_since == 0) wait.hopeless_since = turn.now;
    turn.come_back_in(census_head_start / 20);
    if (turn.now - wait.hopeless_since < census_head_start || (holds_deadlock_ && told_of_finalized_partner_)) return;
    told_of_finalized_partner_ = true;
    peers_.witness.on_partner_finalized(wait, partner->process.rank);
}

void Standstill::take_part(Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) {
    taking_part_ = &wait;
    quiet_for_ = now - quiet_since;
    if (wait.polls || Call::threaded()) judge_work(wait, now, quiet_since);
    peers_.witness.on_idle(wait, now, quiet_since);
    census_.step(*this, now, quiet_since, finishing && !wait.polls);
}

void Standstill::judge_work(const Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) {
    if (work_.time() < quiet_since) computes_ = true;
    if (now - quiet_since < work_stretch) return;
    WorkMeter::keep_timing(wait.polls);
    if (work_.time() >= quiet_since) {
        if (now - work_.time() < work_stretch) return;
        computes_ = work_.computed_since(now, relief_.crowded());
    }
    work_ = WorkMeter::Reading(now);
}

void Standstill::for_each_awaited(FunctionRef<void(Request&)> visit) const {
    for (const Wait* wait = waits.front(); wait != nullptr; wait = waits.after(*wait)) wait->awaited(visit);
}

std::uint32_t Standstill::flags() {
    // A frame that is only due, or that waits for a connection, is in no count yet.
    std::uint32_t flags = peers_.blocked.empty() && peers_.busy.empty() ? 0U : Tally::unsure;
    if (peers_.witness.follows_sends) flags |= Tally::has_account;
    const Relief::Prospect prospect = relief_.prospect([&](auto visit) { for_each_awaited(visit); });
    if (prospect == Relief::Prospect::within_budget) flags |= Tally::can_help;
    if (prospect == Relief::Prospect::by_growing) flags |= Tally::can_grow;
    if (finishing) return flags | Tally::finishing;
    flags |= Tally::working;
    if (Acquaintance::any()) flags |= Tally::unsure | Tally::acquainted;
    if (taking_part_->polls || !every_thread_is_blocked()) flags |= Tally::unsure | (computes_ ? Tally::computing : 0U);
    for (const Wait* wait = waits.front(); wait != nullptr; wait = waits.after(*wait)) {
        if (wait->hopeless_since != 0) flags |= Tally::partner_finalized;
    }
    return flags;
}

bool Standstill::every_thread_is_blocked() const {
    for (const Wait* wait = waits.front(); wait != nullptr; wait = waits.after(*wait)) {
        if (wait->done()) return false;
    }
    if (!Call::threaded()) return true;
    const std::optional<Count> threads = limits::process_status("Threads:");
    const Count harmless = waits.size() + os::library_threads + bootstrap::foreign_threads();
    if (threads == harmless) return true;
    // A signal handler can wake a parked thread, and a whole job may wait for that. It does not once a rank has left.
    return census_.any_rank_finishing() && quiet_for_ >= before_parked_threads && bootstrap::foreign_threads() == 0 &&
           threads == harmless + count_parked_threads(Call::lock_address());
}

std::optional<Envelope> Standstill::wanted() {
    int requests = 0;
    std::optional<Envelope> envelope;
    taking_part_->awaited([&](Request& request) {
        if (++requests > 1 || !request.is_collective()) return;
        if (const SendRequest* send = request.as_send()) envelope = send->envelope;
        if (const ReceiveRequest* receive = request.as_receive()) envelope = receive->envelope;
    });
    return requests == 1 ? envelope : std::nullopt;
}

void Standstill::obey(const Census::Order& order) {
    const Command command = order.command;
    if (relief_.deferred != nullptr && (command == Command::help || command == Command::admit))
        relief_.deferred->on_wanted(order.wanted);
    if (command == Command::help) relief_.act_within_budget([&](auto visit) { for_each_awaited(visit); });
    if (command == Command::grow)
        relief_.grow_at_standstill(Dependency::of({taking_part_->awaited, 0, taking_part_->began}).partner);
}

std::string Standstill::account(Occasion occasion) {
    if (occasion == Occasion::partner_finalized) told_of_finalized_partner_ = true;
    return peers_.witness.account(occasion, *taking_part_);
}

}  // namespace weir::p2p
