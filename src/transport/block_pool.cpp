#include "transport/block_pool.hpp"

#include <bit>

namespace weir::transport {

std::uint64_t BlockPool::free_runs(int count) const {
    const std::uint64_t free = ~used_->load(std::memory_order_relaxed);
    std::uint64_t starts = free;
    for (int block = 1; block < count; ++block) starts &= free >> block;
    return starts;
}

bool BlockPool::try_allocate(Range range) {
    std::uint64_t used = used_->load(std::memory_order_relaxed);
    return (used & bits_of(range)) == 0 &&
           used_->compare_exchange_strong(used, used | bits_of(range), std::memory_order_acquire);
}

BlockPool::Range BlockPool::allocate(int count) {
    while (const std::uint64_t starts = free_runs(count)) {
        const Range range{std::countr_zero(starts), count};
        if (try_allocate(range)) return range;
    }
    return {};
}

}  // namespace weir::transport
