#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/file_descriptor.hpp"

namespace weir::mpiexec {

/// A FileDescriptor that notes the highest number in use, so that a forked child knows which descriptors to close.
class TrackedFd : public FileDescriptor {
public:
    TrackedFd() = default;
    explicit TrackedFd(int number) : FileDescriptor(number) { highest_ = std::max(highest_, number); }

    /// For a fork that will neither exec nor return: closes what exec would, but for one descriptor.
    static void close_all_but(const TrackedFd& kept) {
        for (int number = 0; number <= highest_; ++number) {
            if (number != kept.number() && fcntl(number, F_GETFD) == FD_CLOEXEC) ::close(number);
        }
    }

private:
    static inline int highest_ = 0;
};

}  // namespace weir::mpiexec
