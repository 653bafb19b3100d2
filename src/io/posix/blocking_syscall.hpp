#pragma once

#include <cerrno>

#include "base/call.hpp"

namespace weir::io {

/// Makes a system call without the global lock, and repeats the call if a signal interrupts it.
template <class SystemCall>
auto blocking_syscall(const SystemCall& call) {
    decltype(call()) result = 0;
    int error = 0;
    {
        const Call::Pause pause;
        do {
            result = call();
            error = errno;
        } while (result < 0 && error == EINTR);
    }
    errno = error;
    return result;
}

}  // namespace weir::io
