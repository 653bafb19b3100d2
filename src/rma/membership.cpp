#include "rma/membership.hpp"

#include "p2p/runtime.hpp"
#include "rma/server.hpp"

namespace weir::rma {

void Membership::leave() {
    if (const std::lock_guard guarded(own_.group_guard); own_.group.try_leave()) return;
    take_step([&](GroupLock::Step& step) { own_.group.leave(step); });
}

void Membership::serve(const GroupLock::Notice& notice) {
    take_step([&](GroupLock::Step& step) { own_.group.take(notice, step); });
}

void Membership::wait_to_enter(Group group, Description description) {
    GroupLock& node = own_.group;
    const Waiter waiter(board_);
    std::uint64_t ticket = 0;
    take_step([&](GroupLock::Step& step) { ticket = node.ask(group, step); });
    while (true) {
        std::unique_lock guarded(own_.group_guard);
        if (node.admits(group, ticket)) return;
        const std::uint32_t round = node.round();
        const std::optional<os::Nanoseconds> deadline = node.deadline_for(group);
        guarded.unlock();
        if (await_until([&] { return node.round() != round; }, deadline, description)) continue;
        take_step([&](GroupLock::Step& step) { node.urge(round, step); });
    }
}

void Membership::take_step(FunctionRef<void(GroupLock::Step&)> act) noexcept {
    server::or_give_up([&] {
        GroupLock::Step step{.now = os::now()};
        const std::uint32_t round = own_.group.round();
        // One rank at a time delivers, which keeps the notices in order.
        std::unique_lock delivering(board_.entries().front().tree_guard, std::defer_lock);
        if (orders_ == nullptr) delivering.lock();
        {
            const std::lock_guard guarded(own_.group_guard);
            act(step);
        }
        for (std::size_t next = 0; next < step.outgoing.size(); ++next) {
            const auto [to, notice] = step.outgoing[next];
            if (orders_ != nullptr) {
                orders_->send(to, notice);
                continue;
            }
            Board::Entry& entry = board_.entries()[to];
            const std::lock_guard guarded(entry.group_guard);
            entry.group.take(notice, step);
        }
        if (orders_ != nullptr) return p2p::engine().notify();
        delivering.unlock();
        if (own_.group.round() != round) board_.wake_waiters();
    });
}

}  // namespace weir::rma
