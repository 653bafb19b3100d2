#pragma once

#include <csignal>
#include <ctime>

#include "drop_in/raw_syscall.hpp"

/// gdb starts a program through a shell, and knows that it has reached the program by counting the SIGTRAPs that follow
/// each execve. So if audit/restart.cpp restarts that shell, its execve must not deliver a SIGTRAP. Once a debugger has
/// reached the program, it learns of an execve by a ptrace event instead.
namespace weir::drop_in {

constexpr unsigned long trap_set = 1UL << (SIGTRAP - 1);

/// Returns false if SIGTRAP was blocked already, or cannot be blocked.
inline bool block_exec_trap() {
    unsigned long before = 0;
    return raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &trap_set, &before, sizeof trap_set) == 0 &&
           (before & trap_set) == 0;
}

/// Drops the SIGTRAP if one is pending, and unblocks it. With these arguments, nothing else can fail.
inline void drop_exec_trap() {
    const timespec no_wait{};
    raw_syscall(SYS_rt_sigtimedwait, &trap_set, 0L, &no_wait, sizeof trap_set);
    raw_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &trap_set, 0L, sizeof trap_set);
}

}  // namespace weir::drop_in
