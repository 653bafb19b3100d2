#pragma once

#include <cstddef>

#include "base/core/count.hpp"

// Linux overcommits memory, and kills a process that touches more than there is. So a window's size is checked against
// the free memory, and its pages are touched at once.
namespace weir::rma {

/// Throws MPI_ERR_NO_MEM unless both the host and the cgroup have `bytes` free.
void require_free_memory(Count bytes);

/// Zeroes the memory, which makes it resident. Throws MPI_ERR_NO_MEM if other processes take the free memory meanwhile.
void prefault(std::byte* start, Count bytes);

}  // namespace weir::rma
