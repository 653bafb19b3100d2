// Rabenseifner's allreduce with binary blocks: the ranks form one subset for each set bit of the communicator's size
// (13 = 8 + 4 + 1). Each subset does a reduce-scatter by recursive halving, nearest partners first, and adds the total
// of the smaller subsets, which is the order of tree_fold.hpp. An allgather then retraces the steps.

#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {
namespace {

/// The part of `vector` that `rank` keeps after recursive halving in a subset of `ranks`.
Buffer part_of(Buffer vector, int rank, int ranks) {
    for (int width = 1; width < ranks; width *= 2) {
        const Count half = vector.count / 2;
        vector = (rank & width) == 0 ? slice(vector, 0, half) : slice(vector, half, vector.count - half);
    }
    return vector;
}

int largest_subset_of(int ranks) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks))); }

/// Sends `given` to `partner`, and combines the partner's data into `kept`, in messages of `max_count` elements.
/// Messages are received into `scratch` unless the operation runs on arrival.
Coroutine exchange_parts(CollContext& ctx, const PackedOp& combine, std::byte* scratch, Count max_count, int partner,
                         Buffer given, Buffer kept) {
    MergeSink merge(combine);
    for (Count first = 0; first < std::max(given.count, kept.count); first += max_count) {
        co_await ctx.wait_send_slot();
        if (first < given.count) ctx.post_send(partner, segment_of(given, first, max_count));
        if (first >= kept.count) continue;
        const Buffer own = segment_of(kept, first, max_count);
        merge.set_operands(own.data(), ctx.rank() < partner, own.data());
        if (combine.runs_on_arrival()) {
            co_await ctx.receive(partner, own, &merge);
        } else {
            co_await ctx.receive(partner, bytes_at(scratch, own.bytes()));
            merge.apply(scratch, own.bytes());
        }
    }
}

}  // namespace

Coroutine allreduce_rabenseifner(CollContext& ctx, Reduction reduction) {
    const int rank = ctx.rank();
    // The size and first rank of this rank's subset, then the sizes of the next larger and next smaller subset, or 0.
    const int ranks = largest_subset_of(ctx.size() ^ rank);
    const int first = rank & -ranks;
    const int larger_size = first & -first;
    const int smaller_size = largest_subset_of(ctx.size() - first - ranks);
    const int from_smaller = smaller_size > 0 ? first + ranks + rank % smaller_size : -1;
    const Buffer vector = reduction.result();
    const Buffer mine = part_of(vector, rank, ranks);
    const Buffer nothing = slice(vector, 0, 0);
    const PackedOp combine(ctx, reduction);
    const Count max_count = combine.runs_on_arrival() ? vector.count : SegmentSize(vector, 1).count;
    const ScratchBuffer scratch =
        co_await acquire_scratch(ctx, combine.runs_on_arrival() ? 0 : 1, max_count * vector.type->size());
    const auto exchange = [&](int partner, const Buffer& given, const Buffer& kept) {
        return exchange_parts(ctx, combine, scratch[0], max_count, partner, given, kept);
    };
    ctx.copy(reduction.input, vector);

    for (int width = 1; width < ranks; width *= 2) {
        const int partner = rank ^ width;
        co_await exchange(partner, part_of(vector, partner, 2 * width), part_of(vector, rank, 2 * width));
    }
    if (from_smaller >= 0) co_await exchange(from_smaller, nothing, mine);
    for (int other = rank - larger_size; other < first; other += ranks) {
        co_await exchange(other, part_of(vector, other, larger_size), nothing);
    }
    co_await ctx.wait_all();

    for (int other = rank - larger_size; other < first; other += ranks) {
        co_await ctx.receive(other, part_of(vector, other, larger_size));
    }
    if (from_smaller >= 0) ctx.post_send(from_smaller, mine);
    for (int width = ranks / 2; width > 0; width /= 2) {
        ctx.post_send(rank ^ width, part_of(vector, rank, 2 * width));
        co_await ctx.receive(rank ^ width, part_of(vector, rank ^ width, 2 * width));
    }
    co_await ctx.wait_all();
}

}  // namespace weir::coll
