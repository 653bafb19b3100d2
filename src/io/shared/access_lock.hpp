#pragma once

#include <memory>

#include "io/posix/posix_file.hpp"
#include "io/shared/lock_file.hpp"
#include "io/shared/shared_counters.hpp"

namespace weir::io {

/// Mutual exclusion between the accesses of the ranks and threads that opened a file together. The file itself is never
/// locked, since its locks belong to the program.
///
/// The lock is a fair reader-writer ticket lock in the file's SharedCounters. If some ranks would have to ask rank 0
/// for the counters, and so wait while rank 0 computes, a LockFile is used instead where the file system allows.
class AccessLock {
public:
    AccessLock(p2p::Engine& engine, SharedCounters& counters) : engine_(engine), counters_(counters) {}

    /// Called on all ranks when the file is opened, if some rank cannot map the counters.
    void note_remote_ranks() { remote_ranks_ = true; }
    /// Collective, before the first use. Only the first call does anything.
    void prepare(coll::Team& team, const PosixFile& file);
    /// Collective.
    void close(coll::Team& team);

    /// If true, a rank makes progress while it waits for the lock, which a p2p::Task must not. The same on all ranks.
    [[nodiscard]] bool needs_messages() const { return remote_ranks_ && !lock_file_; }

    /// Both cover the bytes from `first` up to `end`.
    void lock(IoDirection direction, Count first, Count end);
    void unlock(IoDirection direction, Count first, Count end);

private:
    p2p::Engine& engine_;
    SharedCounters& counters_;
    bool remote_ranks_ = false;
    bool prepared_ = false;
    std::unique_ptr<LockFile> lock_file_;
};

}  // namespace weir::io
