#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {

Coroutine allreduce_recursive_doubling(CollContext& ctx, Reduction reduction) {
    const Buffer input = reduction.input;
    const SegmentSize segments(input, 2);
    const PackedOp combine(ctx, reduction);
    const int pack_slots = input.dense() ? 0 : 1;
    const ScratchBuffer scratch = co_await acquire_scratch(ctx, pack_slots + 1, segments.bytes);
    MergeSink merge(combine);
    for (Count offset = 0; offset < input.bytes(); offset += segments.bytes) {
        const PackedRange own(input, offset, segments.bytes, scratch[0]);
        const PackedRange out(reduction.result(), offset, segments.bytes, scratch[0]);
        own.load();
        const std::byte* value = own.data();
        for (int width = 1; width < ctx.size(); width *= 2) {
            const DoublingStep step(ctx.rank(), ctx.size(), width);
            if (step.idle()) continue;
            step.send(ctx, bytes_at(value, own.bytes()));
            merge.set_operands(value, ctx.rank() < step.source, out.data());
            // Received data waits in scratch if combining it at once would overwrite data that is still being sent.
            const bool at_once = combine.runs_on_arrival() && (value != out.data() || !ctx.sending());
            const Buffer space = bytes_at(at_once ? out.data() : scratch[pack_slots], own.bytes());
            p2p::Sink* const sink = at_once ? &merge : nullptr;
            co_await ctx.receive(step.source, space, sink);
            co_await ctx.wait_all();
            if (!at_once) merge.apply(scratch[pack_slots], own.bytes());
            value = out.data();
        }
        out.store();
    }
}

}  // namespace weir::coll
