#include "diagnosis/diagnosis_observer.hpp"

#include <cstdio>
#include <cstdlib>

#include "diagnosis/check/collective_check.hpp"
#include "diagnosis/check/type_check.hpp"
#include "diagnosis/deadlock/deadlock_report.hpp"
#include "diagnosis/deadlock/rank_state.hpp"
#include "diagnosis/deadlock/wait_summary.hpp"
#include "diagnosis/object_names.hpp"
#include "diagnosis/report/job_report.hpp"
#include "p2p/process.hpp"

namespace weir::diagnosis {
namespace {

using p2p::ReportReason;

/// The watched calls that this thread is inside: more than one in a callback.
thread_local int depth = 0;

/// Taking notes is not worth a failure of the call that is noted.
template <class Note>
void ignoring_bad_alloc(const Note& note) noexcept {
    try {
        note();
    } catch (const std::bad_alloc&) {
    }
}

}  // namespace

void DiagnosisObserver::on_start() {
    const Settings& settings = p2p::engine().settings();
    Call::set_observer(*this, publisher_.emplace().reasons());
    checking = settings.check;
    observes_sends = settings.check || !settings.report.empty();
    if (settings.check) track_handles();
    if (settings.report.empty()) return;
    if (p2p::this_process.launcher().rank() == 0) require_writable(settings.report);
    profiler_.emplace(p2p::this_process.launcher().size());
    publisher_->reasons() |= Call::recorded;
}

void DiagnosisObserver::on_stop() noexcept {
    publisher_->reasons() &= ~Call::recorded;
    profiler_.reset();
}

void DiagnosisObserver::on_enter(const CallInfo& call) noexcept {
    Call::count_observed_call(+1);
    if (depth++ > 0) return;
    const os::Nanoseconds now = os::now();
    publisher_->on_enter(call.name, now);
    if (profiler_) profiler_->on_enter(call, now);
}

void DiagnosisObserver::on_leave() noexcept {
    if (depth == 0) return;
    Call::count_observed_call(-1);
    if (--depth > 0) return;
    const os::Nanoseconds now = os::now();
    publisher_->on_leave(now);
    if (profiler_) ignoring_bad_alloc([&] { profiler_->on_leave(now); });
}

DiagnosisObserver::PeerText DiagnosisObserver::describe_peer(Direction way, const p2p::Peer* peer,
                                                             const p2p::Envelope& envelope) {
    return WaitSummary::describe_peer(way, peer, envelope);
}

void DiagnosisObserver::on_wait_begins(p2p::WaitRecord& wait) noexcept {
    if (profiler_) profiler_->on_wait_begins(wait);
}

void DiagnosisObserver::on_idle(p2p::WaitRecord& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) noexcept {
    ignoring_bad_alloc([&] { publisher_->on_idle(wait, now, quiet_since); });
}

void DiagnosisObserver::on_wait_ends(p2p::WaitRecord& wait) noexcept {
    publisher_->on_wait_ends(wait);
    if (profiler_) profiler_->on_wait_ends(wait);
}

std::string DiagnosisObserver::rank_state(ReportReason reason, p2p::WaitRecord& wait) {
    RankReport account(p2p::this_process.launcher().rank());
    if (profiler_ && reason != ReportReason::long_standstill) profiler_->add_to_report(account, wait);
    if (reason != ReportReason::end_of_job) {
        report_rank_state(account, wait);
        // The job may be about to be killed, and what the program has printed may say how it got here.
        std::fflush(stdout);
    } else if (checking) {
        report_leftovers(account);
    }
    return account.lines();
}

void DiagnosisObserver::on_rank_states(ReportReason reason, std::string_view lines) {
    const Settings& settings = p2p::engine().settings();
    const int ranks = p2p::this_process.launcher().size();
    if (reason == ReportReason::long_standstill) return print_stderr(standstill_warning(lines, ranks));
    const bool deadlocked = reason != ReportReason::end_of_job;
    const std::string report =
        deadlocked ? deadlock_report(lines, ranks, settings.hold_deadlock, reason == ReportReason::deadlock)
                   : leftovers_warning(lines, ranks);
    print_stderr(report);
    if (profiler_) write_job_report(settings.report, lines, ranks, deadlocked ? report : "");
    if (deadlocked && !settings.hold_deadlock) p2p::this_process.abort_job(EXIT_FAILURE);
}

void DiagnosisObserver::on_partner_finalized(p2p::WaitRecord& wait, int partner) {
    RankReport own(p2p::this_process.launcher().rank());
    report_rank_state(own, wait);
    RankReport partners(partner);
    partners.add(LineKind::finalizing);
    const bool held = p2p::engine().settings().hold_deadlock;
    print_stderr(deadlock_report(own.lines() + partners.lines(), p2p::this_process.launcher().size(), held, false));
    if (!held) p2p::this_process.abort_job(EXIT_FAILURE);
}

void DiagnosisObserver::on_process_lost(ProcessId self, ProcessId lost, std::string_view cause) {
    // A launcher knows better why a rank has gone, and has this long to end the job with that rank's status.
    constexpr os::Nanoseconds launchers_head_start = 2 * os::second;
    const std::string speaker = text("weir: rank {} on {}: {}", self.rank, os::host_name(), Call::name());
    if (lost == self) {
        print_stderr(text("{} cannot make a connection, so the job ends\n  cause: {}\n", speaker, cause));
    } else {
        std::fflush(stdout);
        for (const os::Nanoseconds end = os::now() + launchers_head_start; os::now() < end;)
            os::sleep_for(100 * os::millisecond);
        print_stderr(
            text("{} cannot reach rank {}{}, so the job ends\n  cause: {}\n"
                 "  try:   look at that host, its firewall (WEIR_PORTS) and the interface in use (WEIR_IFACE)\n",
                 speaker, lost.rank, lost.job == self.job ? "" : " of a connected job", cause));
    }
    p2p::this_process.abort_job(EXIT_FAILURE);
}

void DiagnosisObserver::on_send(p2p::SendRequest& send) {
    if (profiler_) profiler_->on_send(send);
    if (checking && send.from_program)
        send.label = SignatureHash(*send.data.type, send.data.bytes()).label(introspection::find_call_site());
}

bool DiagnosisObserver::types_mismatch(const p2p::ReceiveRequest& receive, std::uint64_t label) noexcept {
    const Count bytes = receive.message_bytes;
    if (!checking || bytes > receive.buffer.bytes() ||
        SignatureHash::from_label(label).matches({*receive.buffer.type, bytes}))
        return false;
    ignoring_bad_alloc([&] { mismatched_labels_[&receive] = label; });
    return mismatched_labels_.contains(&receive);
}

void DiagnosisObserver::fail_type_mismatch(const p2p::ReceiveRequest& receive) {
    const std::uint64_t label = mismatched_labels_.extract(&receive).mapped();
    const Count bytes = receive.message_bytes;
    const Error sent(
        ErrorClass::type,
        text("rank {} sent {} at {}, and the receive takes them as {}", receive.source,
             SignatureHash::from_label(label).describe(bytes), introspection::call_site_text(call_site_in(label)),
             SignatureHash(*receive.buffer.type, bytes).describe(bytes)),
        "use the same basic types, in the same order, in the send and the receive");
    throw sent.as_cause_of("the types of the send and the receive do not match");
}

}  // namespace weir::diagnosis
