#pragma once

#include <array>
#include <list>
#include <map>

#include "rma/locks/lock_sender.hpp"
#include "rma/locks/lock_table.hpp"

namespace weir::rma {

/// Takes and releases the lock on this rank's part for the ranks that are not on its board.
class LockServer {
public:
    /// Both outlive it.
    LockServer(const LockTable& lock_table, LockSender& sender) : lock_table_(lock_table), sender_(sender) {}

    /// Each throws for an order that no origin would send.
    void lock(const wire::OpHeader& op);
    void try_bypass(const wire::OpHeader& op);
    void unlock(const wire::OpHeader& op);
    /// Tells the applicants that have got the lock.
    void grant();

private:
    const LockTable& lock_table_;
    LockSender& sender_;
    /// By origin, of those that hold the lock or wait for it.
    std::map<int, TargetLock::Ticket> tickets_;
    /// Those that wait, for each type in the order of asking.
    std::array<std::list<int>, 2> waiters_;
};

}  // namespace weir::rma
