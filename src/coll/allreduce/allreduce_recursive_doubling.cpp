#include "coll/core/patterns.hpp"
#include "coll/reduce/reduce_algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {
namespace {

using datatype::bytes_at;

/// Two ranks swap their vectors, and combine as the data arrives.
Coroutine allreduce_pair_exchange(CollContext& ctx, PackedOp combine, Buffer input, Buffer result) {
    MergeSink merge(combine);
    merge.set_operands(input.data(), ctx.rank() == 0, result.data());
    ctx.post_send(1 - ctx.rank(), input);
    co_await ctx.receive(1 - ctx.rank(), result, &merge);
    co_await ctx.wait_all();
}

/// For long vectors, each combines one half of a round and sends it back. That reads the input only once.
/// It works in place too, since a half comes back only after all of it has arrived.
Coroutine allreduce_pair_halves(CollContext& ctx, PackedOp combine, const std::byte* input, std::byte* output,
                                Count bytes) {
    // Short enough for a half to be in the cache still when it is sent back. On a network, fewer messages count for
    // more.
    const Count round_bytes = (ctx.multi_host() ? 32 : 8) * segment_bytes;
    const int other = 1 - ctx.rank();
    MergeSink merge(combine);
    for (Count start = 0; start < bytes; start += round_bytes) {
        const Count length = std::min(round_bytes, bytes - start);
        const Count half = std::min(length, round_up(length / 2, cache_line));
        const auto part = [&](const std::byte* vector, int rank) {
            return bytes_at(vector + start + rank * half, rank == 0 ? half : length - half);
        };
        const Buffer own = part(output, ctx.rank());
        merge.set_operands(part(input, ctx.rank()).data(), other == 1, own.data());
        ctx.post_send(other, part(input, other));
        co_await ctx.receive(other, own, &merge);
        ctx.post_send(other, own);
        co_await ctx.receive(other, part(output, other));
        co_await ctx.wait_all();
    }
}

}  // namespace

Coroutine allreduce_recursive_doubling(CollContext& ctx, Reduction reduction) {
    const Buffer input = reduction.input;
    const SegmentSize segments(input, 2);
    const PackedOp combine(reduction);
    const int pack_slots = input.dense() ? 0 : 1;
    ScratchBuffer scratch(pack_slots + 1, segments.bytes);
    co_await scratch.acquire(ctx);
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
            // An arrival waits in scratch only if it would overwrite what is still being sent.
            const bool stream = combine.can_stream() && (value != out.data() || !ctx.sending());
            const Buffer space = bytes_at(stream ? out.data() : scratch[pack_slots], own.bytes());
            p2p::Sink* const sink = stream ? &merge : nullptr;
            co_await ctx.receive(step.source, space, sink);
            co_await ctx.wait_all();
            if (!stream) merge.apply(scratch[pack_slots], own.bytes());
            value = out.data();
        }
        out.store();
    }
}

Coroutine allreduce_pair(CollContext& ctx, const Reduction& reduction) {
    const Buffer& input = reduction.input;
    const PackedOp combine(reduction);
    if (!combine.can_stream() || !input.dense()) return allreduce_recursive_doubling(ctx, reduction);
    if (input.bytes() > segment_bytes) {
        return allreduce_pair_halves(ctx, combine, input.data(), reduction.result().data(), input.bytes());
    }
    // All that follow trade one message each way, so the ranks need not agree on working in place.
    if (input.base == reduction.output) return allreduce_recursive_doubling(ctx, reduction);
    if (ctx.is_blocking()) {
        const Buffer result = reduction.result();
        MergeSink merge(combine);
        merge.set_operands(input.data(), ctx.rank() == 0, result.data());
        ctx.sendrecv_blocking(1 - ctx.rank(), input, result, &merge);
        return {};
    }
    return allreduce_pair_exchange(ctx, combine, input, reduction.result());
}

}  // namespace weir::coll
