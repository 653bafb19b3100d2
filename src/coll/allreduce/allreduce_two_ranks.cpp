#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {
namespace {

Coroutine swap_nonblocking(CollContext& ctx, PackedOp combine, Buffer input, Buffer result) {
    MergeSink merge(combine);
    merge.set_operands(input.data(), ctx.rank() == 0, result.data());
    ctx.post_send(1 - ctx.rank(), input);
    co_await ctx.receive(1 - ctx.rank(), result, &merge);
    co_await ctx.wait_all();
}

}  // namespace

Coroutine allreduce_two_ranks_swap(CollContext& ctx, const PackedOp& op, const Buffer& input, const Buffer& result) {
    if (!ctx.is_blocking()) return swap_nonblocking(ctx, op, input, result);
    MergeSink merge(op);
    merge.set_operands(input.data(), ctx.rank() == 0, result.data());
    ctx.sendrecv_blocking(1 - ctx.rank(), input, result, &merge);
    return {};
}

/// Works in place too: the other rank sends a reduced half back only after it has received all of that half.
Coroutine allreduce_two_ranks_halves(CollContext& ctx, Reduction reduction, Count round_bytes) {
    const std::byte* const input = reduction.input.data();
    const std::byte* const output = reduction.result().data();
    const Count bytes = reduction.input.bytes();
    const PackedOp combine(ctx, reduction);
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

}  // namespace weir::coll
