#include "base/call.hpp"

#include "base/os.hpp"
#include "base/work_meter.hpp"

namespace weir {

void Call::enter(const CallInfo& info) noexcept {
    if (threaded()) lock();
    if (timing()) WorkMeter::on_enter();
    const bool watched = (reasons().load(std::memory_order_relaxed) & (recorded | observed)) != 0;
    if (watched && info.call_class != CallInfo::internal) watcher_->on_enter(info);
}

void Call::leave() noexcept {
    if (watched_calls() != 0) watcher_->on_leave();
    if (timing()) WorkMeter::on_leave();
    if (threaded()) mutex_.unlock();
}

void Call::lock() noexcept {
    // The holder is usually gone before this thread could even fall asleep.
    constexpr int most_tries = 50;
    int tries = 0;
    for (; tries < most_tries && !mutex_.try_lock(); ++tries) os::relax();
    if (tries == most_tries) mutex_.lock();
    if (!threaded()) mutex_.unlock();
}

void Call::allow_threads() {
    if (threaded()) return;
    mutex_.lock();
    duties_ |= 1U;
    reasons() |= threads;
}

void Call::forbid_threads() {
    if (!threaded()) return;
    reasons() &= ~threads;
    duties_ &= ~1U;
    mutex_.unlock();
}

void Call::set_timing(bool on) {
    on ? reasons() |= timed : reasons() &= ~timed;
    on ? duties_ |= 2U : duties_ &= ~2U;
}

void Call::let_watch(Watcher& watcher, Reasons& word) {
    set_timing(false);
    watcher_ = &watcher;
    if (threaded()) word |= threads;
    reasons_ = &word;
}

}  // namespace weir
