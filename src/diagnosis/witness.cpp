#include "diagnosis/witness.hpp"

#include <cstdio>
#include <cstdlib>

#include "diagnosis/collective_check.hpp"
#include "diagnosis/job_report.hpp"
#include "diagnosis/labels.hpp"
#include "diagnosis/names.hpp"
#include "diagnosis/testimony.hpp"
#include "diagnosis/verdict.hpp"
#include "diagnosis/waits.hpp"
#include "p2p/runtime.hpp"

namespace weir::diagnosis {
namespace {

using p2p::Occasion;

/// The watched calls that this thread is inside: more than one in a callback.
thread_local int depth = 0;

/// Taking notes is not worth a failure of the call that is noted.
template <class Note>
void unless_out_of_memory(const Note& note) noexcept {
    try {
        note();
    } catch (const std::bad_alloc&) {
    }
}

}  // namespace

void Diagnosis::on_start() {
    const Settings& settings = p2p::engine().settings();
    Call::let_watch(*this, display_.emplace().reasons());
    checking = settings.check;
    follows_sends = settings.check || !settings.report.empty();
    if (settings.check) note_handles();
    if (settings.report.empty()) return;
    if (p2p::this_process.launcher().rank() == 0) require_writable(settings.report);
    recorder_.emplace(p2p::this_process.launcher().size());
    display_->reasons() |= Call::recorded;
}

void Diagnosis::on_stop() noexcept {
    display_->reasons() &= ~Call::recorded;
    recorder_.reset();
}

void Diagnosis::on_enter(const CallInfo& call) noexcept {
    Call::count_watched_call(+1);
    if (depth++ > 0) return;
    const os::Nanoseconds now = os::now();
    display_->on_enter(call.name, now);
    if (recorder_) recorder_->on_enter(call, now);
}

void Diagnosis::on_leave() noexcept {
    if (depth == 0) return;
    Call::count_watched_call(-1);
    if (--depth > 0) return;
    const os::Nanoseconds now = os::now();
    display_->on_leave(now);
    if (recorder_) unless_out_of_memory([&] { recorder_->on_leave(now); });
}

Diagnosis::Mention Diagnosis::mention(Way way, const p2p::Peer* peer, const p2p::Envelope& envelope) {
    return WaitStory::mention(way, peer, envelope);
}

void Diagnosis::on_wait_begins(p2p::Wait& wait) noexcept {
    if (recorder_) recorder_->on_wait_begins(wait);
}

void Diagnosis::on_idle(p2p::Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) noexcept {
    unless_out_of_memory([&] { display_->on_idle(wait, now, quiet_since); });
}

void Diagnosis::on_wait_ends(p2p::Wait& wait) noexcept {
    display_->on_wait_ends(wait);
    if (recorder_) recorder_->on_wait_ends(wait);
}

std::string Diagnosis::account(Occasion occasion, p2p::Wait& wait) {
    Account account(p2p::this_process.launcher().rank());
    if (recorder_ && occasion != Occasion::long_standstill) recorder_->give_account(account, wait);
    if (occasion != Occasion::end_of_job) {
        testify_to_standstill(account, wait);
        // The job may be about to be killed, and what the program has printed may say how it got here.
        std::fflush(stdout);
    } else if (checking) {
        testify_to_leftovers(account);
    }
    return account.lines();
}

void Diagnosis::on_accounts(Occasion occasion, std::string_view lines) {
    const Settings& settings = p2p::engine().settings();
    const int ranks = p2p::this_process.launcher().size();
    if (occasion == Occasion::long_standstill) return say(standstill_warning(lines, ranks));
    const bool deadlocked = occasion != Occasion::end_of_job;
    const std::string report =
        deadlocked ? deadlock_report(lines, ranks, settings.hold_deadlock, occasion == Occasion::deadlock)
                   : leftovers_warning(lines, ranks);
    say(report);
    if (recorder_) write_job_report(settings.report, lines, ranks, deadlocked ? report : "");
    if (deadlocked && !settings.hold_deadlock) p2p::this_process.abort_job(EXIT_FAILURE);
}

void Diagnosis::on_partner_finalized(p2p::Wait& wait, int partner) {
    Account own(p2p::this_process.launcher().rank());
    testify_to_standstill(own, wait);
    Account partners(partner);
    partners.add(Topic::finalizing);
    const bool held = p2p::engine().settings().hold_deadlock;
    say(deadlock_report(own.lines() + partners.lines(), p2p::this_process.launcher().size(), held, false));
    if (!held) p2p::this_process.abort_job(EXIT_FAILURE);
}

void Diagnosis::on_process_lost(ProcessId self, ProcessId lost, std::string_view cause) {
    // A launcher knows better why a rank has gone, and has this long to end the job with that rank's status.
    constexpr os::Nanoseconds launchers_head_start = 2 * os::second;
    const std::string speaker = text("weir: rank {} on {}: {}", self.rank, os::host_name(), Call::name());
    if (lost == self) {
        say(text("{} cannot make a connection, so the job ends\n  cause: {}\n", speaker, cause));
    } else {
        std::fflush(stdout);
        for (const os::Nanoseconds end = os::now() + launchers_head_start; os::now() < end;)
            os::sleep_for(100 * os::millisecond);
        say(
            text("{} cannot reach rank {}{}, so the job ends\n  cause: {}\n"
                 "  try:   look at that host, its firewall (WEIR_PORTS) and the interface in use (WEIR_IFACE)\n",
                 speaker, lost.rank, lost.job == self.job ? "" : " of a connected job", cause));
    }
    p2p::this_process.abort_job(EXIT_FAILURE);
}

void Diagnosis::on_send(p2p::SendRequest& send) {
    if (recorder_) recorder_->on_send(send);
    if (checking && send.from_program)
        send.label = TypePrint(*send.data.type, send.data.bytes()).label(evidence::caller());
}

bool Diagnosis::objects_to(const p2p::ReceiveRequest& receive, std::uint64_t label) noexcept {
    const Count bytes = receive.message_bytes;
    if (!checking || bytes > receive.space.bytes() || TypePrint::in(label).matches({*receive.space.type, bytes}))
        return false;
    unless_out_of_memory([&] { objections_[&receive] = label; });
    return objections_.contains(&receive);
}

void Diagnosis::fail_mistyped(const p2p::ReceiveRequest& receive) {
    const std::uint64_t label = objections_.extract(&receive).mapped();
    const Count bytes = receive.message_bytes;
    const Error sent(ErrorClass::type,
                     text("rank {} sent {} at {}, and the receive takes them as {}", receive.source,
                          TypePrint::in(label).describe(bytes), evidence::place_text(place_in(label)),
                          TypePrint(*receive.space.type, bytes).describe(bytes)),
                     "use the same basic types, in the same order, in the send and the receive");
    throw sent.leading_to("the types of the send and the receive do not match");
}

}  // namespace weir::diagnosis
