#include "rma/locks/global_lock_driver.hpp"

#include "rma/messages/op_server.hpp"

namespace weir::rma {

void GlobalLockDriver::leave() {
    if (const std::lock_guard guard(own_.global_mutex); own_.global.try_leave()) return;
    run_step([&](GlobalLock::Step& step) { own_.global.leave(step); });
}

void GlobalLockDriver::serve(const GlobalLock::Event& event) {
    run_step([&](GlobalLock::Step& step) { own_.global.handle(event, step); });
}

void GlobalLockDriver::wait_to_enter(Mode mode, Description description) {
    GlobalLock& node = own_.global;
    const LockWaiter waiter(lock_table_);
    std::uint64_t ticket = 0;
    run_step([&](GlobalLock::Step& step) { ticket = node.enqueue(mode, step); });
    while (true) {
        std::unique_lock guard(own_.global_mutex);
        if (node.is_admitted(mode, ticket)) return;
        const std::uint32_t round = node.round();
        const std::optional<os::Nanoseconds> deadline = node.deadline_for(mode);
        guard.unlock();
        const auto round_changed = [&] { return node.round() != round; };
        if (await_until(lock_table_.engine(), round_changed, deadline, description)) continue;
        run_step([&](GlobalLock::Step& step) { node.request_advance(round, step); });
    }
}

void GlobalLockDriver::run_step(FunctionRef<void(GlobalLock::Step&)> act) noexcept {
    server::run_or_abort([&] {
        GlobalLock::Step step{.now = os::now()};
        const std::uint32_t round = own_.global.round();
        // Only one rank at a time delivers events through the lock table, which keeps them in order.
        std::unique_lock delivering(lock_table_.entries().front().tree_mutex, std::defer_lock);
        if (sender_ == nullptr) delivering.lock();
        {
            const std::lock_guard guard(own_.global_mutex);
            act(step);
        }
        for (std::size_t next = 0; next < step.outgoing.size(); ++next) {
            const auto [to, event] = step.outgoing[next];
            if (sender_ != nullptr) {
                sender_->send(to, event);
                continue;
            }
            LockTable::Entry& entry = lock_table_.entries()[to];
            const std::lock_guard guard(entry.global_mutex);
            entry.global.handle(event, step);
        }
        if (sender_ != nullptr) return lock_table_.engine().notify();
        delivering.unlock();
        if (own_.global.round() != round) lock_table_.wake_waiters();
    });
}

}  // namespace weir::rma
