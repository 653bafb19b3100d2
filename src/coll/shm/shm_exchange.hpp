#pragma once

#include <atomic>
#include <memory>

#include "base/core/function_ref.hpp"
#include "p2p/envelope.hpp"
#include "p2p/rank_map.hpp"
#include "transport/block_pool.hpp"

namespace weir::coll {

/// Shared memory at which the ranks of a team on a crowded host meet. In each round they lay data on one side of the
/// table, wait for each other, and read. No rank leads, so a round takes one turn on a core for each.
///
/// Rounds use the two sides in turn. A rank that lays data has been through the round before, so all have finished
/// reading the one before that.
class ShmExchange {
public:
    using BlockPool = transport::BlockPool;

    /// For the first of `ranks`. It gives no lots if there is no room.
    [[nodiscard]] static BlockPool::Range allocate(int ranks);

    /// Every rank takes its seat once. The last to leave ends the lease.
    ShmExchange(BlockPool::Range range, const p2p::RankMap& members, int rank, p2p::Context context);
    ShmExchange(const ShmExchange&) = delete;
    ShmExchange& operator=(const ShmExchange&) = delete;
    ~ShmExchange();

    /// The bytes that a round can carry.
    [[nodiscard]] Count capacity() const { return capacity_; }
    /// Where to lay data for the next round, and where that of the latest round lies.
    [[nodiscard]] std::byte* next_buffer() const { return buffer(round_ + 1); }
    [[nodiscard]] std::byte* buffer() const { return buffer(round_); }

    enum class CollKind : std::uint8_t { barrier, allgather, alltoall, allreduce, reduce_scatter };

    /// A rank whose length was not that of this rank.
    struct LengthMismatch {
        int rank = -1;
        Count length = 0;
    };

    /// Waits for all ranks. If they name the same `length`, the last to come runs `finish` before any goes on.
    /// Otherwise each of them learns of another's. Ranks with different purposes never meet, which is a deadlock.
    [[nodiscard]] LengthMismatch synchronize(CollKind kind, Count length, FunctionRef<void()> finish);

private:
    struct Header;
    struct RankSlot;

    [[nodiscard]] static Count header_bytes(int ranks);
    [[nodiscard]] std::byte* buffer(std::uint64_t round) const { return buffers_ + (round & 1) * capacity_; }
    [[nodiscard]] std::span<RankSlot> slots() const;
    void end_round(FunctionRef<void()> finish);
    void wait_for_round();

    std::weak_ptr<BlockPool> block_pool_;
    BlockPool::Range range_;
    const p2p::RankMap& members_;
    int rank_;
    int ranks_;
    p2p::Context context_;
    Header* header_;
    std::byte* buffers_;
    Count capacity_;
    std::uint64_t round_ = 0;
};

}  // namespace weir::coll
