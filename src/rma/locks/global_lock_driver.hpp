#pragma once

#include <mutex>

#include "rma/locks/lock_sender.hpp"
#include "rma/locks/lock_table.hpp"
#include "rma/sync/wait_condition.hpp"

namespace weir::rma {

/// Runs this rank's node of a window's GlobalLock. If the whole window is on one board, the rank delivers each notice
/// by taking the other node's step itself, so that no other rank need be inside MPI. Otherwise notices are orders.
class GlobalLockDriver {
public:
    using Mode = GlobalLock::Mode;

    /// The board and the orders outlive it. `sender` is null if the whole window is on the board.
    GlobalLockDriver(const LockTable& lock_table, LockSender* sender)
        : lock_table_(lock_table), own_(lock_table.own()), sender_(sender) {}

    [[nodiscard]] bool try_enter(Mode mode) {
        const std::lock_guard guard(own_.global_mutex);
        return own_.global.try_enter(mode);
    }
    void enter(Mode mode, Description description) {
        if (!try_enter(mode)) wait_to_enter(mode, description);
    }
    void leave();
    /// Whether the other group waits for the members to leave.
    [[nodiscard]] bool contended() const { return own_.global.contended(); }

    void serve(const GlobalLock::Event& event);

private:
    void wait_to_enter(Mode mode, Description description);
    /// Has the own node take a step, and passes on the notices that follow.
    void run_step(FunctionRef<void(GlobalLock::Step&)> act) noexcept;

    const LockTable& lock_table_;
    LockTable::Entry& own_;
    LockSender* sender_;
};

}  // namespace weir::rma
