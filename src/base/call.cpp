#include "base/call.hpp"

#include "base/cpu/compute_meter.hpp"
#include "base/os/os.hpp"

namespace weir {

void Call::enter(const CallInfo& info) noexcept {
    if (threaded()) lock();
    if (timing()) ComputeMeter::on_enter();
    const bool is_observed = (entry_flags().load(std::memory_order_relaxed) & (recorded | watched)) != 0;
    if (is_observed && info.call_class != CallInfo::internal) observer_->on_enter(info);
}

void Call::leave() noexcept {
    if (observed_calls() != 0) observer_->on_leave();
    if (timing()) ComputeMeter::on_leave();
    if (threaded()) mutex_.unlock();
}

void Call::lock() noexcept {
    // Spin first: the holder usually unlocks before this thread could even fall asleep.
    constexpr int max_tries = 50;
    int tries = 0;
    for (; tries < max_tries && !mutex_.try_lock(); ++tries) os::cpu_relax();
    if (tries == max_tries) mutex_.lock();
    if (!threaded()) mutex_.unlock();
}

void Call::enable_locking() {
    if (threaded()) return;
    mutex_.lock();
    exit_flags_ |= exit_unlock;
    entry_flags() |= threads;
}

void Call::disable_locking() {
    if (!threaded()) return;
    entry_flags() &= ~threads;
    exit_flags_ &= ~exit_unlock;
    mutex_.unlock();
}

void Call::set_timing(bool on) {
    on ? entry_flags() |= timed : entry_flags() &= ~timed;
    on ? exit_flags_ |= exit_timed : exit_flags_ &= ~exit_timed;
}

void Call::set_observer(CallObserver& observer, Flags& flags) {
    set_timing(false);
    observer_ = &observer;
    if (threaded()) flags |= threads;
    entry_flags_ = &flags;
}

}  // namespace weir
