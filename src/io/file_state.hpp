#pragma once

#include "base/core/function_ref.hpp"
#include "io/file_hints.hpp"
#include "io/posix/posix_file.hpp"
#include "io/shared/access_lock.hpp"
#include "io/shared/shared_counters.hpp"

namespace weir::io {

/// An open file as reads and writes see it.
struct FileState {
    explicit FileState(const comm::Communicator& comm) : counters(comm) {}

    [[nodiscard]] const FileHints::PerDirection& hints_for(IoDirection direction) const {
        return direction == IoDirection::read ? hints.reads : hints.writes;
    }

    /// Where a rank goes on from what one on another host has done, that one flushes, and then this one invalidates.
    /// Only a weakly coherent file system has anything to do for either.
    void flush_cache();
    void invalidate_cache() const;

    /// Runs a step under the lock for the bytes from `first` up to `end`. It sees what earlier holders have written.
    void while_locked(IoDirection direction, Count first, Count end, FunctionRef<void()> step);
    /// The same for a write while ranks sieve, unless atomic mode has locked the whole access already.
    void while_sieving(Count first, Count end, FunctionRef<void()> step);

    PosixFile file;
    SharedCounters counters;
    AccessLock lock{counters};
    FileHints hints;
    /// The rest is the same on all ranks.
    int hosts = 1;
    /// Whether each access takes the lock.
    bool atomic = false;
    /// Whether a write may read the holes between its runs, and write them back. Every write takes the lock then.
    bool sieves_writes = false;
    /// Whether any rank's view has a representation that is not native.
    bool converts = false;

private:
    [[nodiscard]] bool caches_differ() const { return hosts > 1 && file.file_system() == FileSystem::weakly_coherent; }
};

}  // namespace weir::io
