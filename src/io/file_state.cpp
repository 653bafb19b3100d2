#include "io/file_state.hpp"

namespace weir::io {

void FileState::flush_cache() {
    if (caches_differ()) file.sync_data();
}

void FileState::invalidate_cache() const {
    if (caches_differ()) file.invalidate_cache();
}

void FileState::while_locked(IoDirection direction, Count first, Count end, FunctionRef<void()> step) {
    lock.lock(direction, first, end);
    Outcome outcome;
    outcome.attempt([&] {
        invalidate_cache();
        step();
        flush_cache();
    });
    lock.unlock(direction, first, end);
    outcome.check();
}

void FileState::while_sieving(Count first, Count end, FunctionRef<void()> step) {
    atomic ? step() : while_locked(IoDirection::write, first, end, step);
}

}  // namespace weir::io
