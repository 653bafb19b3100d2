#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/core/count.hpp"
#include "base/os/file_descriptor.hpp"
#include "coll/team.hpp"

namespace weir::io {

/// An empty file with no name, whose byte-range locks stand for those of an open file. Only the ranks of that file have
/// it, so no lock of the program's, or of another program's, can be in their way.
class LockFile {
public:
    /// Collective. It is null on all ranks unless it can be made in this directory, and all see each other's locks.
    [[nodiscard]] static std::unique_ptr<LockFile> create(coll::Team& team, const std::string& directory);

    /// Locks are exclusive, since the system would let readers keep a writer waiting for ever.
    void lock(Count first, Count end);
    void unlock(Count first, Count end);

private:
    [[nodiscard]] bool open(const std::string& path, int flags);
    /// Gives the errno, or zero. It does not wait.
    [[nodiscard]] int set(int type, Count first, Count end) const;

    FileDescriptor descriptor_;
    /// The system's locks belong to the descriptor, so they do not keep its threads apart.
    std::mutex thread_mutex_;
};

}  // namespace weir::io
