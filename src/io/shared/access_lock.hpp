#pragma once

#include <memory>

#include "io/posix/posix_file.hpp"
#include "io/shared/lock_file.hpp"
#include "io/shared/shared_counters.hpp"

namespace weir::io {

/// Keeps apart the accesses of the ranks and threads that have opened a file together. It never locks the file itself,
/// whose locks are the program's.
///
/// It is a fair lock of readers and writers in the file's shared words. Where some ranks would have to ask rank 0 for
/// those, and so wait while that computes, it is a LockFile if the file system allows.
class AccessLock {
public:
    AccessLock(p2p::Engine& engine, SharedCounters& counters) : engine_(engine), counters_(counters) {}

    /// For all ranks, when the file is opened, if some cannot map the words.
    void note_remote_ranks() { remote_ranks_ = true; }
    /// Collective, before the first use. Only the first call does anything.
    void prepare(coll::Team& team, const PosixFile& file);
    /// Collective.
    void close(coll::Team& team);

    /// If so, a rank makes progress while it waits for the lock, which a p2p::Task must not. All ranks get one answer.
    [[nodiscard]] bool needs_messages() const { return remote_ranks_ && !lock_file_; }

    /// For the bytes from `first` up to `end`.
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
