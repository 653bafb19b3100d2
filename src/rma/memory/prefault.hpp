#pragma once

#include <cstddef>

#include "base/core/count.hpp"

// Linux hands out memory that it does not have, and kills a process that then touches it. So a window's memory is
// weighed against what is left, and touched at once.
namespace weir::rma {

/// Throws MPI_ERR_NO_MEM unless the host and the cgroup have this much to spare.
void require_free_memory(Count bytes);

/// Zeroes the memory. It stops with the same error if others take what was spare meanwhile.
void prefault(std::byte* start, Count bytes);

}  // namespace weir::rma
