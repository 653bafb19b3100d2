#include "coll/algorithms.hpp"

namespace weir::coll {
namespace {

/// Short segments, since rank 0 holds them while the reduction takes scratch of its own.
SegmentSize segments_for_rank_0(const Buffer& vector) { return {vector, 6}; }

Coroutine reduce_segment_at_rank_0(CollContext& ctx, Reduction reduction, const Buffer& segment, std::byte* packed) {
    reduction.input = segment;
    return reduce_intra(ctx, reduction, bytes_at(packed, segment.bytes()), 0);
}

}  // namespace

Coroutine reduce_via_rank_0(CollContext& ctx, Reduction reduction, int root) {
    const int rank = ctx.rank();
    // Whether this rank is on the path from rank 0 to the root in the binomial tree.
    const bool forwards = rank != root && (rank == 0 || (root & -(rank & -rank)) == rank);
    const ScratchBuffer packed = co_await acquire_scratch(ctx, forwards ? 1 : 0, reduction.input.bytes());
    co_await reduce_segment_at_rank_0(ctx, reduction, reduction.input, packed[0]);
    if (!forwards && rank != root) co_return;
    const Buffer total = forwards ? bytes_at(packed[0], reduction.input.bytes()) : reduction.result();
    if (rank != 0) co_await ctx.receive(rank & (rank - 1), total);
    if (forwards) co_await send(ctx, rank + static_cast<int>(std::bit_floor<unsigned>(root - rank)), total);
}

Coroutine reduce_scatter_via_rank_0(CollContext& ctx, Reduction reduction, Blocks shares) {
    const bool is_rank_0 = ctx.rank() == 0;
    const int to_scatter = ctx.inter() ? 1 : 0;
    const SegmentSize segments = segments_for_rank_0(reduction.input);
    const ScratchBuffer packed = co_await acquire_scratch(ctx, is_rank_0 ? to_scatter + 1 : 0, segments.bytes);
    const Count element_bytes = reduction.input.type->size();
    for (Count first = 0; first < reduction.input.count; first += segments.count) {
        const Buffer segment = segment_of(reduction.input, first, segments.count);
        co_await reduce_segment_at_rank_0(ctx, reduction, segment, packed[0]);
        if (is_rank_0 && ctx.inter()) {
            ctx.post_send(remote_rank_0, bytes_at(packed[0], segment.bytes()));
            co_await ctx.receive(remote_rank_0, bytes_at(packed[1], segment.bytes()));
        }
        Count share_first = 0;
        for (int rank = 0; rank < ctx.size(); share_first += shares[rank++].count) {
            const Count begin = std::max(first, share_first);
            const Count count = std::min(first + segment.count, share_first + shares[rank].count) - begin;
            if (count <= 0) continue;
            const Buffer part =
                bytes_at(displaced(packed[to_scatter], (begin - first) * element_bytes), count * element_bytes);
            const Buffer target = slice(reduction.result(), begin - share_first, count);
            if (rank != ctx.rank()) {
                if (!is_rank_0) continue;
                co_await ctx.wait_send_slot();
                ctx.post_send(rank, part);
            } else if (is_rank_0) {
                datatype::copy(part, target);
            } else {
                co_await ctx.receive(0, target);
            }
        }
        co_await ctx.wait_all();
    }
}

Coroutine reduce_inter(CollContext& ctx, Reduction reduction, int root) {
    const bool is_rank_0 = ctx.rank() == 0;
    const SegmentSize segments = segments_for_rank_0(reduction.input);
    const ScratchBuffer packed = co_await acquire_scratch(ctx, is_rank_0 ? 1 : 0, segments.bytes);
    for (Count first = 0; first < reduction.input.count; first += segments.count) {
        const Buffer segment = segment_of(reduction.input, first, segments.count);
        co_await reduce_segment_at_rank_0(ctx, reduction, segment, packed[0]);
        if (!is_rank_0) continue;
        ctx.post_send(ctx.partner(root == root_all ? 0 : root), bytes_at(packed[0], segment.bytes()));
        if (root == root_all) co_await ctx.receive(remote_rank_0, slice(reduction.result(), first, segment.count));
        co_await ctx.wait_all();
    }
    if (root == root_all) co_await bcast_intra(ctx, reduction.result(), 0);
}

Coroutine reduce_inter_root(CollContext& ctx, Buffer result) {
    const SegmentSize segments = segments_for_rank_0(result);
    for (Count first = 0; first < result.count; first += segments.count) {
        co_await ctx.receive(remote_rank_0, segment_of(result, first, segments.count));
    }
}

}  // namespace weir::coll
