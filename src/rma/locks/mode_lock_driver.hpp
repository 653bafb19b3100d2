#pragma once

#include <mutex>

#include "rma/locks/lock_sender.hpp"
#include "rma/locks/lock_table.hpp"
#include "rma/sync/wait_condition.hpp"

namespace weir::rma {

/// Runs this rank's node of a window's ModeLock. If all ranks share one lock table, a rank delivers each event by
/// running the other node's step itself, so no other rank need be inside MPI. Otherwise events travel as op messages.
class ModeLockDriver {
public:
    using Mode = ModeLock::Mode;

    /// Both arguments must outlive the driver. `sender` is null if all ranks of the window share the lock table.
    ModeLockDriver(const LockTable& lock_table, LockSender* sender)
        : lock_table_(lock_table), own_(lock_table.own()), sender_(sender) {}

    [[nodiscard]] bool try_enter(Mode mode) {
        const std::lock_guard guard(own_.mode_mutex);
        return own_.mode_lock.try_enter(mode);
    }
    void enter(Mode mode, Description description) {
        if (!try_enter(mode)) wait_to_enter(mode, description);
    }
    void leave();
    /// Whether a request for the other mode is waiting for the holders to leave.
    [[nodiscard]] bool contended() const { return own_.mode_lock.contended(); }

    void serve(const ModeLock::Event& event);

private:
    void wait_to_enter(Mode mode, Description description);
    /// Runs `act` on this rank's node, and delivers the events that result.
    void run_step(FunctionRef<void(ModeLock::Step&)> act) noexcept;

    const LockTable& lock_table_;
    LockTable::Entry& own_;
    LockSender* sender_;
};

}  // namespace weir::rma
