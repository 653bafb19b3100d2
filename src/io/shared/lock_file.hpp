#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/core/count.hpp"
#include "base/os/file_descriptor.hpp"
#include "coll/team.hpp"

namespace weir::io {

/// An empty, unlinked file whose byte-range locks stand in for locks on an MPI file. Only the ranks of the MPI file
/// have the lock file open, so no lock of this program or of another can get in their way.
class LockFile {
public:
    /// Collective. Null on all ranks unless the file can be made in `directory` and all see each other's locks.
    [[nodiscard]] static std::unique_ptr<LockFile> create(coll::Team& team, const std::string& directory);

    /// Locks are exclusive, since the kernel would let readers starve a writer.
    void lock(Count first, Count end);
    void unlock(Count first, Count end);

private:
    [[nodiscard]] bool open(const std::string& path, int flags);
    /// Sets or clears a lock without waiting. Returns the errno, or zero.
    [[nodiscard]] int set(int type, Count first, Count end) const;

    FileDescriptor descriptor_;
    /// OFD locks belong to the open file, so they do not exclude the threads of one process from each other.
    std::mutex thread_mutex_;
};

}  // namespace weir::io
