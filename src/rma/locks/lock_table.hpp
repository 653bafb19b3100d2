#pragma once

#include <span>

#include "base/core/count.hpp"
#include "base/core/process_id.hpp"
#include "rma/locks/global_lock.hpp"
#include "rma/locks/target_lock.hpp"
#include "rma/sync/spin_lock.hpp"

namespace weir::rma {

/// The locks of those ranks of a window that share memory. They are processor atomics in that memory.
class LockTable {
public:
    /// One for each of the ranks, and all zeroes at first. Processors fetch cache lines in pairs.
    struct alignas(2 * cache_line) Entry {
        TargetLock lock;
        /// How many ranks have asked for the lock by an order, and wait for it.
        std::atomic<std::uint32_t> remote_waiters;
        /// How many threads of this entry's own rank wait for any lock of the window.
        std::atomic<std::uint32_t> waiting_threads;
        /// The rank sets these two when the window is made. Its part starts this far from the board.
        ProcessId process;
        Count start;

        alignas(2 * cache_line) SpinLock global_mutex;
        GlobalLock global;

        alignas(2 * cache_line) SpinLock accumulate_lock;
        /// Only the first entry's is used, by whoever takes the steps of all the nodes of the group lock.
        SpinLock tree_mutex;
    };

    LockTable() = default;
    LockTable(std::span<Entry> entries, Entry& own) : entries_(entries), own_(&own) {}

    [[nodiscard]] Entry& own() const { return *own_; }
    [[nodiscard]] std::span<Entry> entries() const { return entries_; }

    /// True if the entry's rank may have applicants to grant the lock to.
    [[nodiscard]] bool unlock(Entry& entry, TargetLock::Ticket ticket) const;
    void wake_waiters() const;

private:
    std::span<Entry> entries_;
    Entry* own_ = nullptr;
};

/// While it lives, `LockTable::wake_waiters` wakes this rank.
class LockWaiter {
public:
    explicit LockWaiter(const LockTable& lock_table) : count_(lock_table.own().waiting_threads) { ++count_; }
    LockWaiter(const LockWaiter&) = delete;
    LockWaiter& operator=(const LockWaiter&) = delete;
    ~LockWaiter();

private:
    std::atomic<std::uint32_t>& count_;
};

}  // namespace weir::rma
