#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {
namespace {

/// The aligned ranges of `width` ranks that one step of a k-nomial tree combines. The root represents the ranges that
/// contain it, and the first rank represents any other range.
struct KnomialStep {
    KnomialStep(const CollContext& ctx, int root, Count width, int radix)
        : root(root),
          width(width),
          first(ctx.rank() & -(width * radix)),
          parent(representative(first, width * radix)),
          leaves(static_cast<int>(std::min<Count>(radix, (ctx.size() - first + width - 1) / width))),
          own_leaf(static_cast<int>((ctx.rank() - first) / width)) {}

    [[nodiscard]] int representative(Count from, Count ranks) const {
        return from <= root && root < from + ranks ? root : static_cast<int>(from);
    }
    [[nodiscard]] int rank_of_leaf(int leaf) const { return representative(first + leaf * width, width); }

    int root;
    Count width;
    Count first;
    int parent;
    int leaves;
    int own_leaf;
};

}  // namespace

Coroutine reduce_knomial(CollContext& ctx, Reduction reduction, Buffer result, int root, int radix) {
    const Buffer input = reduction.input;
    const SegmentSize segments = segments_to_fold(input, std::min(radix, ctx.size()));
    const int first_parent = KnomialStep(ctx, root, 1, radix).parent;
    if (first_parent != ctx.rank()) {
        for (Count first = 0; first < input.count; first += segments.count) {
            co_await ctx.wait_send_slot();
            ctx.post_send(first_parent, segment_of(input, first, segments.count));
        }
        co_await ctx.wait_all();
        co_return;
    }
    const PackedOp combine(ctx, reduction);
    const bool at_root = ctx.rank() == root;
    const int pack_slots = at_root && input.dense() && result.dense() ? 0 : 1;
    const ScratchBuffer scratch = co_await acquire_scratch(
        ctx, pack_slots + TreeFold::spare_slots(combine, std::min(radix, ctx.size())), segments.bytes);
    for (Count offset = 0; offset < input.bytes(); offset += segments.bytes) {
        const PackedRange own(input, offset, segments.bytes, scratch[0]);
        const PackedRange out = at_root ? PackedRange(result, offset, own.bytes(), scratch[0])
                                        : PackedRange(bytes_at(scratch[0], own.bytes()), 0, own.bytes(), nullptr);
        own.load();
        TreeFold fold(combine, scratch, pack_slots, own.bytes(), out.data());
        Count width = 1;
        do {
            const KnomialStep step(ctx, root, width, radix);
            if (step.parent != ctx.rank()) {
                co_await send(ctx, step.parent, out.packed());
                break;
            }
            fold.start(step.leaves, step.own_leaf, width == 1 ? own.data() : out.data());
            for (int mask = 1; mask < 1 << TreeFold::tree_depth(step.leaves); ++mask) {
                const int leaf = step.own_leaf ^ mask;
                if (leaf < step.leaves) co_await fold.receive(ctx, step.rank_of_leaf(leaf), leaf);
            }
            fold.finish();
            width *= radix;
        } while (width < ctx.size());
        out.store();
    }
}

}  // namespace weir::coll
