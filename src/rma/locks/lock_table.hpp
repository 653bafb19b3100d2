#pragma once

#include <span>

#include "p2p/engine.hpp"
#include "rma/locks/mode_lock.hpp"
#include "rma/locks/target_lock.hpp"

namespace weir::rma {

/// The locks of a window's ranks that share memory. The table lies in that memory, and is used with processor atomics.
class LockTable {
public:
    /// One rank's locks, all zeroes at first. The alignment is two cache lines, since processors fetch lines in pairs.
    struct alignas(2 * cache_line) Entry {
        TargetLock lock;
        /// How many ranks have requested `lock` by op message, and are waiting for it.
        std::atomic<std::uint32_t> remote_waiters;
        /// How many threads of this entry's own rank wait for any lock of the window.
        std::atomic<std::uint32_t> waiting_threads;
        /// The entry's rank sets both when the window is created. `start` is the offset of its part in the arena.
        ProcessId process;
        Count start;

        alignas(2 * cache_line) SpinLock mode_mutex;
        ModeLock mode_lock;

        alignas(2 * cache_line) SpinLock accumulate_lock;
        /// Used only in the first entry, by a rank that runs the steps of all the ModeLock's nodes.
        SpinLock tree_mutex;
    };

    LockTable() = default;
    LockTable(p2p::Engine& engine, std::span<Entry> entries, Entry& own)
        : engine_(&engine), entries_(entries), own_(&own) {}

    [[nodiscard]] p2p::Engine& engine() const { return *engine_; }
    [[nodiscard]] Entry& own() const { return *own_; }
    [[nodiscard]] std::span<Entry> entries() const { return entries_; }

    /// Releases the ticket. Returns whether the entry's rank may have remote waiters to grant the lock to.
    [[nodiscard]] bool unlock(Entry& entry, TargetLock::Ticket ticket) const {
        if (!entry.lock.release(ticket)) return false;
        wake_waiters();
        return entry.remote_waiters != 0;
    }
    void wake_waiters() const {
        for (const Entry& other : entries_) {
            if (other.waiting_threads != 0) engine_->wake(other.process);
        }
    }

private:
    p2p::Engine* engine_ = nullptr;
    std::span<Entry> entries_;
    Entry* own_ = nullptr;
};

/// While a LockWaiter exists, `LockTable::wake_waiters` wakes this rank.
class LockWaiter {
public:
    explicit LockWaiter(const LockTable& lock_table) : table_(lock_table) { ++table_.own().waiting_threads; }
    LockWaiter(const LockWaiter&) = delete;
    LockWaiter& operator=(const LockWaiter&) = delete;
    ~LockWaiter() {
        --table_.own().waiting_threads;
        table_.engine().note_progress();
    }

private:
    const LockTable& table_;
};

}  // namespace weir::rma
