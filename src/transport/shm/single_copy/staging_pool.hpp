#pragma once

#include "transport/block_pool.hpp"

namespace weir::transport::shm {

/// One rank's use of the commons for whole messages. The sender leaves a message there, and its receiver reads it once
/// it has a receive for it. Unlike in an inbox, it is in nobody's way meanwhile, and is not copied if it comes early.
class StagingPool {
public:
    /// The first lots are left to tables and broadcasts.
    static constexpr int first_block = BlockPool::block_count / 4;

    /// `share` is from 0 to 1, and spreads the ranks over the lots.
    StagingPool(const BlockPool& block_pool, double share)
        : block_pool_(block_pool),
          own_block_(first_block + static_cast<int>(share * (BlockPool::block_count - first_block))) {}

    /// No lots if there is no room.
    [[nodiscard]] BlockPool::Range allocate(Count bytes) {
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
    void release(BlockPool::Range range) {
        block_pool_.release(range);
        warm_ |= std::uint64_t{1} << range.first;
    }

    [[nodiscard]] std::span<std::byte> memory_of(BlockPool::Range range, Count bytes) const {
        return block_pool_.memory_of(range).first(bytes);
    }

private:
    BlockPool block_pool_;
    int own_block_;
    /// The first lots of what this rank has read, which may still be in its cache.
    std::uint64_t warm_ = 0;
};

}  // namespace weir::transport::shm
