#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/core/count.hpp"

// Cross-memory attach: the kernel copies between this process's memory and another's.
namespace weir::transport::shm {

/// Each returns zero, or the errno that stopped it part of the way.
[[nodiscard]] int cma_read(pid_t process, std::uint64_t address, std::span<std::byte> to);
[[nodiscard]] int cma_write(pid_t process, std::span<const std::byte> from, std::uint64_t address);

/// Whether this process should write to others, and let them write to it. Valgrind does not see what another process
/// writes, and would call a message uninitialised.
[[nodiscard]] bool cma_write_allowed();

/// From how many bytes under way a joint read beats two copies through a ring. On some processors it never does.
[[nodiscard]] Count cma_threshold();

}  // namespace weir::transport::shm
