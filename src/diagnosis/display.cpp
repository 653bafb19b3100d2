#include "diagnosis/display.hpp"

#include <unistd.h>

#include "diagnosis/waits.hpp"
#include "p2p/runtime.hpp"

namespace weir::diagnosis {
namespace {

/// Shorter waits are many where ranks share cores, and would pay for being shown.
constexpr os::Nanoseconds worth_showing = 200 * os::millisecond;
constexpr os::Nanoseconds observed_refresh = 50 * os::millisecond;
constexpr os::Nanoseconds idle_refresh = os::second;

}  // namespace

Display::Display() {
    facts_.job = p2p::this_process.job().identity;
    facts_.rank = p2p::this_process.launcher().rank();
    facts_.ranks = p2p::this_process.launcher().size();
    facts_.pid = getpid();
    facts_.started = os::now();
    facts_.name_address = reinterpret_cast<std::uintptr_t>(&Call::info());
    read_gauges(facts_.started);
    board_.show(facts_);
}

bool Display::still_observed(os::Nanoseconds now) {
    if (now < board_.observed_until) return true;
    if ((board_.reasons & Call::observed) == 0) return false;
    board_.reasons &= ~Call::observed;
    board_.wants_places = false;
    facts_.in_call = false;
    facts_.since = 0;
    board_.show(facts_);
    return false;
}

void Display::read_gauges(os::Nanoseconds now) {
    if (!p2p::engine().running()) return;
    const p2p::Gauges gauges = p2p::engine().gauges();
    facts_.gauged = now;
    facts_.unexpected_messages = gauges.unexpected_messages;
    facts_.posted_receives = gauges.posted_receives;
    facts_.backlogged_sends = gauges.backlogged_sends;
    facts_.budget_used = p2p::engine().budget().held();
    facts_.budget = p2p::engine().budget().limit();
}

void Display::on_enter(const char* name, os::Nanoseconds now) {
    if (!still_observed(now)) return;
    facts_.in_call = true;
    facts_.call = name;
    facts_.since = now;
    board_.show(facts_);
}

void Display::on_leave(os::Nanoseconds now) {
    if (!still_observed(now)) return;
    facts_.in_call = false;
    facts_.since = now;
    if (!p2p::engine().running() || p2p::engine().progress_count() != progress_when_shown_) facts_.polled = 0;
    if (now - facts_.gauged >= observed_refresh) read_gauges(now);
    board_.show(facts_);
}

void Display::on_idle(p2p::Wait& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) {
    if (wait.since == 0) wait.since = quiet_since;
    const bool observed = still_observed(now);
    if (!observed && now - wait.since < worth_showing) return;
    const bool wants_place = observed && board_.wants_places;
    // Of several threads that wait, the first keeps the board.
    if (shown_ != nullptr && shown_ != &wait) {
        if (wait.place == evidence::nowhere && !wait.polls) wait.place = evidence::caller();
        return;
    }
    const bool is_news = (wait.polls ? facts_.polled == 0 : shown_ == nullptr) || (wants_place && !place_shown_);
    if (!is_news && now - shown_at_ < (observed ? observed_refresh : idle_refresh)) return;

    // Another thread may have to report this wait.
    if (wait.place == evidence::nowhere && (wants_place || Call::threaded())) wait.place = evidence::caller();
    const WaitStory story(wait);
    facts_.waiting = !wait.polls;
    facts_.polled = wait.polls ? now : 0;
    facts_.waiting_since = wait.since;
    facts_.waiting_call = story.call;
    facts_.awaited = story.awaited;
    facts_.partner = story.partner;
    facts_.place = wants_place && wait.place != evidence::nowhere ? evidence::place_text(wait.place) : "";
    read_gauges(now);
    board_.show(facts_);
    shown_at_ = now;
    place_shown_ = wants_place;
    progress_when_shown_ = p2p::engine().progress_count();
    if (wait.polls) return;
    shown_ = &wait;
    wait.witnessed = true;
}

void Display::on_wait_ends(const p2p::Wait& wait) {
    if (shown_ != &wait) return;
    shown_ = nullptr;
    facts_.waiting = false;
    board_.show(facts_);
}

}  // namespace weir::diagnosis
