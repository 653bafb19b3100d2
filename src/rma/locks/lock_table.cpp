#include "rma/locks/lock_table.hpp"

#include "p2p/process.hpp"

namespace weir::rma {

bool LockTable::unlock(Entry& entry, TargetLock::Ticket ticket) const {
    if (!entry.lock.release(ticket)) return false;
    wake_waiters();
    return entry.remote_waiters != 0;
}

void LockTable::wake_waiters() const {
    for (const Entry& other : entries_) {
        if (other.waiting_threads != 0) p2p::engine().wake(other.process);
    }
}

LockWaiter::~LockWaiter() {
    --count_;
    p2p::engine().note_progress();
}

}  // namespace weir::rma
