#pragma once

#include <unordered_map>

#include "rma/locks/global_lock_driver.hpp"
#include "rma/locks/lock_server.hpp"
#include "rma/memory/window_memory.hpp"
#include "rma/messages/op_message.hpp"

namespace weir::rma {

class Origin;

/// The locks of passive targets. Each is held when its call returns, and a request that no holder excludes is granted
/// in bounded time, so they add no deadlock to those of the program.
///
/// A shared lock is the TargetLock of its target, and MPI_Win_lock_all is a place in the GlobalLock. An exclusive lock
/// excludes both, and so takes both.
class LockManager {
public:
    /// All three outlive it. `origin` is null if all parts are near.
    LockManager(const comm::Communicator& comm, const WindowMemory& memory, Origin* origin);
    LockManager(const LockManager&) = delete;
    LockManager& operator=(const LockManager&) = delete;

    void lock(int rank, LockType type);
    /// Completes the operations at the rank first. True if that took a wait.
    bool unlock(int rank);
    void lock_all();
    /// The operations are complete.
    void unlock_all();

    /// Carries out an order for which `wire::is_lock_op` holds.
    void serve(const OpMessage& op);
    /// For when no rank holds or wants a lock any more. Later orders are ignored.
    void close();

private:
    /// This rank's latest request for the lock on a part.
    struct LockRequest {
        int rank = 0;
        /// Null for a part that is not on the board, of whose ticket only the type is known.
        LockTable::Entry* entry = nullptr;
        TargetLock::Ticket ticket;
        /// What the orders of such a part's rank have said.
        bool confirmed = false;
        std::optional<os::Nanoseconds> deadline;

        [[nodiscard]] bool granted() const { return entry != nullptr ? entry->lock.is_granted(ticket) : confirmed; }
    };

    void enqueue(LockRequest& request, LockType type);
    void lock_shared(LockRequest& request, Description description);
    void lock_exclusive(LockRequest& request, Description description);
    void release(const LockRequest& request);
    [[nodiscard]] LockRequest& request_for(const wire::OpHeader& op);

    const comm::Communicator& comm_;
    const WindowMemory& memory_;
    Origin* origin_;
    LockSender sender_;
    LockServer server_;
    GlobalLockDriver global_lock_;
    std::unordered_map<int, LockRequest> requests_;
    bool closed_ = false;
};

}  // namespace weir::rma
