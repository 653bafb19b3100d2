#pragma once

// MPI_Alloc_mem and MPI_Free_mem, which use the shared heap so that the ranks of a host can map the memory.

#include "base/os/limits.hpp"
#include "bindings/arguments.hpp"
#include "p2p/process.hpp"
#include "rma/window_hints.hpp"
#include "transport/shared_heap.hpp"

namespace weir::calls {

inline Count shared_heap_cap() {
    const int ranks = p2p::engine().host_ranks();
    if (ranks == 1) return 0;
    static const Count host_memory = limits::host_memory();
    return std::min(p2p::engine().settings().shared_heap.value_or(host_memory / ranks), host_memory);
}

inline void* allocate_memory(Count size, const comm::Info* hints) {
    if (size < 0) fail_negative(size, "size", ErrorClass::arg);
    return transport::shared_heap::allocate(size, rma::alignment_in(hints), shared_heap_cap());
}

inline void free_memory(void* base) { transport::shared_heap::free(base); }

}  // namespace weir::calls
