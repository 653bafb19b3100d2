// The ranks form one block for each bit of their number, the largest first. Each block halves the vector among its
// ranks, nearest partners first, and takes in the total of the smaller blocks. That is the tree of fold.hpp.

#include "coll/allreduce/allreduce_rabenseifner.hpp"

#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {

namespace {

/// What is left to `rank` when a block of `ranks` has halved the vector.
Buffer part_of(Buffer vector, int rank, int ranks) {
    for (int width = 1; width < ranks; width *= 2) {
        const Count half = vector.count / 2;
        vector = (rank & width) == 0 ? slice(vector, 0, half) : slice(vector, half, vector.count - half);
    }
    return vector;
}

int largest_block_of(int ranks) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks))); }

/// Trades parts of the vector with other ranks, and combines what comes.
class HalvingExchange {
public:
    explicit HalvingExchange(const Reduction& reduction)
        : combine_(reduction),
          merge_(combine_),
          max_count_(combine_.can_stream() ? reduction.input.count : SegmentSize(reduction.input, 1).count),
          scratch_(combine_.can_stream() ? 0 : 1, max_count_ * reduction.input.type->size()) {}

    ScratchBuffer::AcquireAwaiter acquire_scratch(CollContext& ctx) { return scratch_.acquire(ctx); }

    Coroutine exchange(CollContext& ctx, int partner, Buffer given, Buffer kept) {
        for (Count first = 0; first < std::max(given.count, kept.count); first += max_count_) {
            co_await ctx.wait_send_slot();
            if (first < given.count) ctx.post_send(partner, segment_of(given, first, max_count_));
            if (first >= kept.count) continue;
            const Buffer own = segment_of(kept, first, max_count_);
            merge_.set_operands(own.data(), ctx.rank() < partner, own.data());
            if (combine_.can_stream()) {
                co_await ctx.receive(partner, own, &merge_);
            } else {
                co_await ctx.receive(partner, datatype::bytes_at(scratch_[0], own.bytes()));
                merge_.apply(scratch_[0], own.bytes());
            }
        }
    }

private:
    PackedOp combine_;
    MergeSink merge_;
    /// The elements of one message.
    Count max_count_;
    ScratchBuffer scratch_;
};

}  // namespace

Coroutine allreduce_rabenseifner(CollContext& ctx, Reduction reduction) {
    const int rank = ctx.rank();
    const int ranks = largest_block_of(ctx.size() ^ rank);
    const int first = rank & -ranks;
    const int larger_block = first & -first;
    const int smaller_block = largest_block_of(ctx.size() - first - ranks);
    const int from_smaller = smaller_block > 0 ? first + ranks + rank % smaller_block : -1;
    const Buffer vector = reduction.result();
    const Buffer mine = part_of(vector, rank, ranks);
    const Buffer nothing = slice(vector, 0, 0);
    HalvingExchange halving(reduction);
    co_await halving.acquire_scratch(ctx);
    ctx.copy(reduction.input, vector);

    for (int width = 1; width < ranks; width *= 2) {
        const int partner = rank ^ width;
        co_await halving.exchange(ctx, partner, part_of(vector, partner, 2 * width), part_of(vector, rank, 2 * width));
    }
    if (from_smaller >= 0) co_await halving.exchange(ctx, from_smaller, nothing, mine);
    for (int other = rank - larger_block; other < first; other += ranks) {
        co_await halving.exchange(ctx, other, part_of(vector, other, larger_block), nothing);
    }
    co_await ctx.wait_all();

    for (int other = rank - larger_block; other < first; other += ranks) {
        co_await ctx.receive(other, part_of(vector, other, larger_block));
    }
    if (from_smaller >= 0) ctx.post_send(from_smaller, mine);
    for (int width = ranks / 2; width > 0; width /= 2) {
        ctx.post_send(rank ^ width, part_of(vector, rank, 2 * width));
        co_await ctx.receive(rank ^ width, part_of(vector, rank ^ width, 2 * width));
    }
    co_await ctx.wait_all();
}

}  // namespace weir::coll
