#include "base/memory/alloc_cache.hpp"

#include <algorithm>

namespace weir {

void LargeAllocCache::set_capacity(Count bytes) noexcept {
    capacity_ = bytes;
    while (bytes_ > capacity_) ::operator delete(take(0));
}

void* LargeAllocCache::reuse_or_allocate(std::size_t bytes) {
    // Only an exact fit is reused: a longer block would take more memory than its user is charged for.
    for (std::size_t index = count_; index-- > 0;) {
        if (blocks_[index].bytes == bytes) return take(index);
    }
    return ::operator new(bytes);
}

void LargeAllocCache::insert(void* memory, std::size_t bytes) noexcept {
    while (count_ == blocks_.size() || bytes_ + bytes > capacity_) ::operator delete(take(0));
    blocks_[count_++] = {memory, bytes};
    bytes_ += bytes;
}

void* LargeAllocCache::take(std::size_t index) noexcept {
    const Block block = blocks_[index];
    std::copy(blocks_.begin() + index + 1, blocks_.begin() + count_--, blocks_.begin() + index);
    bytes_ -= block.bytes;
    return block.memory;
}

}  // namespace weir
