#pragma once

#include "transport/shared_memory.hpp"

// The heap behind MPI_Alloc_mem. It outlives the runtime, and the child of a fork gets a copy of its blocks.
namespace weir::transport::shared_heap {

/// Allocates memory that the host's other ranks can map, as far as `cap` and the host allow, or else ordinary memory.
[[nodiscard]] void* allocate(Count bytes, Count alignment, Count cap);
void free(void* block);

/// The result is invalid unless other ranks can map all the bytes. Takes a few instructions while the heap is unused.
[[nodiscard]] SharedAddress locate(const void* address, Count bytes);

}  // namespace weir::transport::shared_heap
