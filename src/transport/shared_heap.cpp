#include "transport/shared_heap.hpp"

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "base/core/error.hpp"
#include "transport/shm/heap/fork_copy.hpp"
#include "transport/shm/heap/heap.hpp"

namespace weir::transport::shared_heap {
namespace {

struct ProgramHeap : shm::Heap {
    /// By the start of each allocated block.
    std::unordered_map<void*, shm::ForkCopy> fork_copies;
};

ProgramHeap* heap = nullptr;

void* allocate_shared(Count bytes, Count alignment, Count cap) {
    if (heap == nullptr) heap = new ProgramHeap;
    std::byte* block = nullptr;
    try {
        block = heap->allocate(bytes, alignment, cap);
    } catch (const Error&) {
        // The host refuses a segment, so the caller falls back to ordinary memory.
    }
    if (block == nullptr) return nullptr;
    try {
        heap->fork_copies.try_emplace(block, *heap->segment_of(block), std::span(block, bytes));
    } catch (const std::bad_alloc&) {
        heap->free(block);
        throw;
    }
    return block;
}

}  // namespace

void* allocate(Count bytes, Count alignment, Count cap) {
    void* block = cap > 0 ? allocate_shared(bytes, alignment, cap) : nullptr;
    if (block == nullptr && posix_memalign(&block, alignment, std::max<Count>(bytes, 1)) != 0) throw std::bad_alloc();
    return block;
}

void free(void* block) {
    if (!locate(block, 0).valid()) return std::free(block);
    heap->fork_copies.erase(block);
    heap->free(block);
}

SharedAddress locate(const void* address, Count bytes) {
    return heap != nullptr ? heap->locate(address, bytes) : SharedAddress{};
}

}  // namespace weir::transport::shared_heap
