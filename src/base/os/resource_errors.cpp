#include "base/os/resource_errors.hpp"

#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/os/limits.hpp"
#include "base/os/os.hpp"

namespace weir {
namespace {

/// A soft limit. Unlike the functions of `limits`, this never throws, since `fail_system` itself calls it.
std::optional<Count> ulimit(int resource) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > static_cast<rlim_t>(INT64_MAX)) return std::nullopt;
    return static_cast<Count>(limit.rlim_cur);
}

std::string needed(Count bytes) { return bytes > 0 ? text("{} were needed, ", size_text(bytes)) : ""; }

/// Counts the descriptors with fstat, since no descriptor is left to read /proc with.
Error out_of_descriptors_error() {
    constexpr Count max_scanned = 65536;
    const Count limit = ulimit(RLIMIT_NOFILE).value_or(0);
    Count sockets = 0;
    Count files = 0;
    for (int descriptor = 0; descriptor < std::min(limit, max_scanned); ++descriptor) {
        struct stat status {};
        if (fstat(descriptor, &status) != 0) continue;
        sockets += S_ISSOCK(status.st_mode) ? 1 : 0;
        files += S_ISREG(status.st_mode) ? 1 : 0;
    }
    return {ErrorClass::other,
            text("one more descriptor was needed, ulimit -n allows {}, and the process holds them all: {} for sockets "
                 "and {} for files",
                 limit, sockets, files),
            "raise ulimit -n, or close files that are done with"};
}

}  // namespace

Error out_of_memory_error(Count bytes) {
    const auto limit_error = [&](const std::string& limit, std::string_view use, std::string advice) {
        const Count held = limits::process_status(use).value_or(0) * kib;
        return Error(ErrorClass::no_mem, text("{}{}, and the process holds {}", needed(bytes), limit, size_text(held)),
                     std::move(advice));
    };
    if (const std::optional<Count> limit = limits::address_space()) {
        return limit_error(text("ulimit -v allows {}", size_text(*limit)), "VmSize:", "raise ulimit -v");
    }
    if (const std::optional<Count> limit = limits::data_segment()) {
        return limit_error(text("ulimit -d allows {}", size_text(*limit)), "VmData:", "raise ulimit -d");
    }
    const Count most = limits::host_memory();
    if (most < sysconf(_SC_PHYS_PAGES) * os::page_bytes()) {
        return limit_error(text("the cgroup's memory.max allows {}", size_text(most)),
                           "VmRSS:", "ask the scheduler or the container for more memory");
    }
    const bool strict = limits::leading_number(limits::read_kernel_file("/proc/sys/vm/overcommit_memory")) == 2;
    return limit_error(
        text("the host has {}{}", size_text(most), strict ? " with the sysctl vm.overcommit_memory=2" : ""),
        "VmSize:", "run with more memory for each rank");
}

std::optional<Error> shmget_error(int error_number, Count bytes) {
    shminfo allowed{};
    shm_info used{};
    if (shmctl(0, IPC_INFO, reinterpret_cast<shmid_ds*>(&allowed)) < 0 ||
        shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&used)) < 0) {
        return std::nullopt;
    }
    const auto limit_error = [](std::string_view name, const std::string& allowed_text) {
        return Error(ErrorClass::no_mem, text("the sysctl kernel.{} allows {}", name, allowed_text),
                     text("raise kernel.{}{}", name,
                          name == "shmmax" ? "" : ", or remove unused segments, which `ipcs -m` lists"));
    };
    if (error_number == EINVAL && allowed.shmmax < static_cast<std::uint64_t>(bytes)) {
        return limit_error("shmmax", text("segments of {}", size_text(static_cast<Count>(allowed.shmmax))));
    }
    if (error_number != ENOSPC) return resource_error(error_number, bytes);
    if (static_cast<std::uint64_t>(used.used_ids) >= allowed.shmmni) {
        return limit_error("shmmni", text("{} segments, and the host has {}", allowed.shmmni, used.used_ids));
    }
    const Count page = os::page_bytes();
    return limit_error("shmall", text("{} pages of {}, and the host's {} segments hold {}", allowed.shmall,
                                      size_text(page), used.used_ids, used.shm_tot));
}

std::optional<Error> resource_error(int error_number, Count bytes) {
    if (error_number == ENOMEM) return out_of_memory_error(bytes);
    if (error_number == EMFILE) return out_of_descriptors_error();
    if (error_number == ENFILE) {
        return Error(ErrorClass::other, "the host has as many files open as the sysctl fs.file-max allows",
                     "raise fs.file-max");
    }
    const std::optional<Count> longest_file = ulimit(RLIMIT_FSIZE);
    if (error_number != EFBIG || !longest_file) return std::nullopt;
    return Error(ErrorClass::other, text("{}ulimit -f allows {}", needed(bytes), size_text(*longest_file)),
                 "raise ulimit -f");
}

}  // namespace weir
