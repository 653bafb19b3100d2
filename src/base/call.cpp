#include "base/call.hpp"

#include "base/cpu/compute_meter.hpp"
#include "base/os/os.hpp"

namespace weir {

void Call::enter(const CallInfo& info) noexcept {
    if (threaded()) lock();
    if (timing()) ComputeMeter::on_enter();
    const bool watched = (entry_flags().load(std::memory_order_relaxed) & (recorded | observed)) != 0;
    if (watched && info.call_class != CallInfo::internal) observer_->on_enter(info);
}

void Call::leave() noexcept {
    if (observed_calls() != 0) observer_->on_leave();
    if (timing()) ComputeMeter::on_leave();
    if (threaded()) mutex_.unlock();
}

void Call::lock() noexcept {
    // The holder is usually gone before this thread could even fall asleep.
    constexpr int max_tries = 50;
    int tries = 0;
    for (; tries < max_tries && !mutex_.try_lock(); ++tries) os::cpu_relax();
    if (tries == max_tries) mutex_.lock();
    if (!threaded()) mutex_.unlock();
}

void Call::enable_locking() {
    if (threaded()) return;
    mutex_.lock();
    exit_flags_ |= 1U;
    entry_flags() |= threads;
}

void Call::disable_locking() {
    if (!threaded()) return;
    entry_flags() &= ~threads;
    exit_flags_ &= ~1U;
    mutex_.unlock();
}

void Call::set_timing(bool on) {
    on ? entry_flags() |= timed : entry_flags() &= ~timed;
    on ? exit_flags_ |= 2U : exit_flags_ &= ~2U;
}

void Call::set_observer(CallObserver& observer, Flags& word) {
    set_timing(false);
    observer_ = &observer;
    if (threaded()) word |= threads;
    entry_flags_ = &word;
}

}  // namespace weir
