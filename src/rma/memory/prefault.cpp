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

/// Asking the kernel takes longer than making a small window, so it is done once in this many bytes.
constexpr Count bytes_per_check = 4 * mib;
constexpr Count prefault_step = 16 * mib;

}  // namespace

void require_free_memory(Count bytes) {
    static Count unchecked = 0;
    if (bytes < bytes_per_check && (unchecked += bytes) < bytes_per_check) return;
    unchecked = 0;
    const Count available = limits::available_memory();
    // Page tables need room too, and so does what is taken before the next look.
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
        // This only saves a fault for each page. Kernels before 5.14 say EINVAL.
        const int error = os::advise(start + done, step, MADV_POPULATE_WRITE);
        if (error == ENOMEM || error == EFAULT) throw std::bad_alloc();
        std::memset(start + done, 0, step);
    }
}

}  // namespace weir::rma
