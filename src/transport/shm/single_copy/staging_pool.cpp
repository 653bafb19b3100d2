#include "transport/shm/single_copy/staging_pool.hpp"

#include <bit>

namespace weir::transport::shm {

BlockPool::Range StagingPool::allocate(Count bytes) {
    constexpr int max_blocks = 4;
    if (bytes > max_blocks * block_pool_.block_bytes()) return {};
    const auto count = static_cast<int>((bytes - 1) / block_pool_.block_bytes() + 1);
    while (true) {
        const std::uint64_t starts = block_pool_.free_runs(count) >> first_block << first_block;
        if (starts == 0) return {};
        const std::uint64_t best = (starts & warm_) != 0 ? starts & warm_ : starts;
        const BlockPool::Range range{
            (own_block_ + std::countr_zero(std::rotr(best, own_block_))) % BlockPool::block_count, count};
        warm_ &= ~(std::uint64_t{1} << range.first);
        if (block_pool_.try_allocate(range)) return range;
    }
}

}  // namespace weir::transport::shm
