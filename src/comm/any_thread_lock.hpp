#pragma once

#include <mutex>

namespace weir::comm {

/// Guards the state behind the MPI functions that are thread-safe at every thread level: info objects, error handlers
/// and error codes, the handles of these three and of sessions, and the init state.
///
/// The lock is recursive, and no code under it passes messages. A thread may hold the global lock first, but under this
/// lock it must not take the global lock, wait, or call the user.
class AnyThreadLock {
public:
    AnyThreadLock() : held_(mutex_) {}

private:
    static inline std::recursive_mutex mutex_;
    std::lock_guard<std::recursive_mutex> held_;
};

}  // namespace weir::comm
