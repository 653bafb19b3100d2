// Leads what the engine and the calls tell to the parts of this layer that are switched on.

#include "p2p/witness.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>

#include "diagnosis/collective_check.hpp"
#include "diagnosis/display.hpp"
#include "diagnosis/edge.hpp"
#include "diagnosis/job_report.hpp"
#include "diagnosis/labels.hpp"
#include "diagnosis/names.hpp"
#include "diagnosis/recorder.hpp"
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

class Diagnosis final : public p2p::Witness, public Call::Watcher {
public:
    explicit Diagnosis(Edge& edge) : edge_(edge) {}
    [[nodiscard]] const Edge& edge() const { return edge_; }

private:
    void on_start() override {
        const Settings& settings = p2p::engine().settings();
        Call::let_watch(*this, display_.emplace().reasons());
        checking = settings.check;
        p2p::follows_sends = settings.check || !settings.report.empty();
        if (settings.check) edge_.note_handles();
        if (settings.report.empty()) return;
        if (p2p::launcher().rank() == 0) require_writable(settings.report);
        recorder_.emplace(p2p::launcher().size());
        display_->reasons() |= Call::recorded;
    }

    void on_stop() noexcept override {
        display_->reasons() &= ~Call::recorded;
        recorder_.reset();
    }

    void on_enter(const CallInfo& call) noexcept override {
        Call::count_watched_call(+1);
        if (depth++ > 0) return;
        const os::Nanoseconds now = os::now();
        display_->on_enter(call.name, now);
        if (recorder_) recorder_->on_enter(call, now);
    }

    void on_leave() noexcept override {
        if (depth == 0) return;
        Call::count_watched_call(-1);
        if (--depth > 0) return;
        const os::Nanoseconds now = os::now();
        display_->on_leave(now);
        if (recorder_) unless_out_of_memory([&] { recorder_->on_leave(now); });
    }

    Mention mention(Way way, const p2p::Peer* peer, const p2p::Envelope& envelope) override {
        return WaitStory::mention(way, peer, envelope);
    }

    void on_wait_begins(p2p::Wait& wait) noexcept override {
        if (recorder_) recorder_->on_wait_begins(wait);
    }

    void on_idle(p2p::Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) noexcept override {
        unless_out_of_memory([&] { display_->on_idle(wait, now, quiet_since); });
    }

    void on_wait_ends(p2p::Wait& wait) noexcept override {
        display_->on_wait_ends(wait);
        if (recorder_) recorder_->on_wait_ends(wait);
    }

    std::string account(Occasion occasion, p2p::Wait& wait) override {
        Account account(p2p::launcher().rank());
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

    void on_accounts(Occasion occasion, std::string_view lines) override {
        const Settings& settings = p2p::engine().settings();
        const int ranks = p2p::launcher().size();
        if (occasion == Occasion::long_standstill) return say(standstill_warning(lines, ranks));
        const bool deadlocked = occasion != Occasion::end_of_job;
        const std::string report =
            deadlocked ? deadlock_report(lines, ranks, settings.hold_deadlock, occasion == Occasion::deadlock)
                       : leftovers_warning(lines, ranks);
        say(report);
        if (recorder_) write_job_report(settings.report, lines, ranks, deadlocked ? report : "");
        if (deadlocked && !settings.hold_deadlock) p2p::abort_job(EXIT_FAILURE);
    }

    void on_partner_finalized(p2p::Wait& wait, int partner) override {
        Account own(p2p::launcher().rank());
        testify_to_standstill(own, wait);
        Account partners(partner);
        partners.add(Topic::finalizing);
        const bool held = p2p::engine().settings().hold_deadlock;
        say(deadlock_report(own.lines() + partners.lines(), p2p::launcher().size(), held, false));
        if (!held) p2p::abort_job(EXIT_FAILURE);
    }

    void on_send(p2p::SendRequest& send) override {
        if (recorder_) recorder_->on_send(send);
        if (checking && send.from_program)
            send.label = TypePrint(*send.data.type, send.data.bytes()).label(evidence::caller());
    }

    bool objects_to(const p2p::ReceiveRequest& receive, std::uint64_t label) noexcept override {
        const Count bytes = receive.message_bytes;
        if (!checking || bytes > receive.space.bytes() || TypePrint::in(label).matches({*receive.space.type, bytes}))
            return false;
        unless_out_of_memory([&] { objections_[&receive] = label; });
        return objections_.contains(&receive);
    }

    [[noreturn]] void fail_mistyped(const p2p::ReceiveRequest& receive) override {
        const std::uint64_t label = objections_.extract(&receive).mapped();
        const Count bytes = receive.message_bytes;
        const Error sent(ErrorClass::type,
                         text("rank {} sent {} at {}, and the receive takes them as {}", receive.source,
                              TypePrint::in(label).describe(bytes), evidence::place_text(place_in(label)),
                              TypePrint(*receive.space.type, bytes).describe(bytes)),
                         "use the same basic types, in the same order, in the send and the receive");
        throw sent.leading_to("the types of the send and the receive do not match");
    }

    Edge& edge_;
    std::optional<Display> display_;
    std::optional<Recorder> recorder_;
    /// The labels of mistyped messages, until their receives are completed.
    std::map<const p2p::ReceiveRequest*, std::uint64_t> objections_;
};

/// Never destroyed, since programs call MPI from their exit handlers.
Diagnosis* installed = nullptr;

}  // namespace

void install(Edge& edge) { p2p::witness = installed = new Diagnosis(edge); }

const Edge& edge() { return installed->edge(); }

}  // namespace weir::diagnosis
