#include "rma/board.hpp"

#include "p2p/runtime.hpp"

namespace weir::rma {

bool Board::unlock(Entry& entry, PartLock::Ticket ticket) const {
    if (!entry.lock.release(ticket)) return false;
    wake_waiters();
    return entry.applicants != 0;
}

void Board::wake_waiters() const {
    for (const Entry& other : entries_) {
        if (other.waiting_threads != 0) p2p::engine().wake(other.process);
    }
}

Waiter::~Waiter() {
    --count_;
    p2p::engine().note_progress();
}

}  // namespace weir::rma
