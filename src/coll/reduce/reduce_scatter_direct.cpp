#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {
namespace {

/// Sends every other rank one segment of that rank's share, and folds this rank's segment into `result`. Slot 0 of
/// `scratch` is for packing. Both ends reach a message in the same step, so the in-flight limit cannot deadlock.
Coroutine fold_shares(CollContext& ctx, const PackedOp& combine, const ScratchBuffer& scratch, Blocks shares,
                      Count first, Count max_count, std::byte* result) {
    const int rank = ctx.rank();
    const int size = ctx.size();
    const PackedRange own(segment_of(shares[rank], first, max_count), 0, INT64_MAX, scratch[0]);
    own.load();
    TreeFold fold(combine, scratch, 1, own.bytes(), result);
    fold.start(size, rank, own.data());
    const int steps = 1 << TreeFold::tree_depth(size);
    for (int step = 1, next_send = 1; step < steps; ++step) {
        while (next_send < steps && (next_send <= step || ctx.may_send())) {
            const int to = rank ^ next_send++;
            if (to >= size || shares[to].count <= first) continue;
            co_await ctx.wait_send_slot();
            ctx.post_send(to, segment_of(shares[to], first, max_count));
        }
        const int from = rank ^ step;
        if (from < size && own.bytes() > 0) co_await fold.receive(ctx, from, from);
    }
    if (own.bytes() > 0) fold.finish();
    co_await ctx.wait_all();
}

}  // namespace

Coroutine reduce_by_reduce_scatter(CollContext& ctx, Reduction reduction, int root) {
    const int size = ctx.size();
    const PackedOp combine(ctx, reduction);
    const SegmentSize segments = segments_to_fold(reduction.input, size);
    const ScratchBuffer scratch =
        co_await acquire_scratch(ctx, 1 + TreeFold::spare_slots(combine, size), segments.bytes);
    const bool keeps = root == root_all || root == ctx.rank();
    for (Count first = 0; first < reduction.input.count; first += segments.count * size) {
        const Buffer round = segment_of(reduction.input, first, segments.count * size);
        const Count share = (round.count + size - 1) / size;
        const Blocks inputs = Blocks::split(round, share);
        const Blocks results = Blocks::split(slice(reduction.result(), first, round.count), share);
        const Buffer mine = keeps ? results[ctx.rank()] : bytes_at(scratch[0], inputs[ctx.rank()].bytes());
        const PackedRange out(mine, 0, mine.bytes(), scratch[0]);
        co_await fold_shares(ctx, combine, scratch, inputs, 0, share, out.data());
        out.store();
        if (root == root_all) {
            co_await allgather_direct(ctx, mine, results);
        } else {
            co_await gather_direct(ctx, mine, results, root);
        }
    }
}

Coroutine reduce_scatter_direct(CollContext& ctx, Reduction reduction, Blocks shares) {
    const Buffer longest = slice(reduction.input, 0, shares.longest(ctx.size()) / reduction.input.type->size());
    const PackedOp combine(ctx, reduction);
    const SegmentSize segments = segments_to_fold(longest, ctx.size());
    const ScratchBuffer scratch =
        co_await acquire_scratch(ctx, 1 + TreeFold::spare_slots(combine, ctx.size()), segments.bytes);
    const Buffer result = slice(reduction.result(), 0, shares[ctx.rank()].count);
    // In place, a round's result lands on input that this round or an earlier one sends, so it waits in scratch.
    const bool direct = result.dense() && reduction.input.base != reduction.output;
    for (Count first = 0; first < longest.count; first += segments.count) {
        const Buffer out = segment_of(result, first, segments.count);
        std::byte* const folded = direct ? out.data() : scratch[0];
        co_await fold_shares(ctx, combine, scratch, shares, first, segments.count, folded);
        if (!direct) datatype::copy(bytes_at(folded, out.bytes()), out);
    }
}

}  // namespace weir::coll
