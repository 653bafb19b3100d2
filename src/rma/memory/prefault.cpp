#include "rma/memory/prefault.hpp"

#include <linux/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/core/error.hpp"
#include "base/os/limits.hpp"
#include "base/os/os.hpp"

namespace weir::rma {
namespace {

/// Asking the kernel for the free memory takes longer than creating a small window, so checks are this far apart.
constexpr Count bytes_per_check = 4 * mib;
constexpr Count prefault_step = 16 * mib;

}  // namespace

void require_free_memory(Count bytes) {
    static Count unchecked = 0;
    if (bytes < bytes_per_check && (unchecked += bytes) < bytes_per_check) return;
    unchecked = 0;
    const Count available = limits::available_memory();
    // The margin is for page tables, and for the windows that are created before the next check.
    if (bytes <= available - bytes / 256 - bytes_per_check) return;
    throw Error(ErrorClass::no_mem,
                text("the window needs {} on this host, where {} is free of the {} that the host or its cgroup has",
                     size_text(bytes), size_text(available), size_text(limits::host_memory())),
                "make the window smaller, spread it over more hosts, or raise the job's memory limit");
}

void prefault(std::byte* start, Count bytes) {
    for (Count done = 0; done < bytes; done += prefault_step) {
        const Count step = std::min(prefault_step, bytes - done);
        if (done > 0) require_free_memory(bytes - done);
        // The advice only saves a fault for each page, so other errors are ignored. Kernels before 5.14 give EINVAL.
        const int error = os::advise(start + done, step, MADV_POPULATE_WRITE);
        if (error == ENOMEM || error == EFAULT) throw std::bad_alloc();
        std::memset(start + done, 0, step);
    }
}

}  // namespace weir::rma
