#include "bindings/calls/rma/alloc_mem.hpp"

#include "base/os/limits.hpp"
#include "base/settings.hpp"
#include "rma/window_hints.hpp"
#include "transport/shared_heap.hpp"

namespace weir::calls {
namespace {

Count shared_heap_cap() {
    const int ranks = p2p::engine().host_ranks();
    if (ranks == 1) return 0;
    static const Count host_memory = limits::host_memory();
    return std::min(p2p::engine().settings().shared_heap.value_or(host_memory / ranks), host_memory);
}

}  // namespace

void* allocate_memory(Count size, const comm::Info* hints) {
    if (size < 0) fail_negative(size, "size", ErrorClass::arg);
    return transport::shared_heap::allocate(size, rma::alignment_in(hints), shared_heap_cap());
}

void free_memory(void* base) { transport::shared_heap::free(base); }

}  // namespace weir::calls
