#include "base/cpu/copy_bytes.hpp"
#include "coll/collectives.hpp"
#include "coll/core/patterns.hpp"
#include "coll/core/scratch_buffer.hpp"
#include "coll/reduce/reduce_hierarchical.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {

namespace {

using datatype::bytes_at;

/// Recursive doubling, in which each rank keeps the total of its block beside its own prefix.
/// Only the lowest `ranks` take part.
Coroutine scan_recursive_doubling(CollContext& ctx, Reduction reduction, bool inclusive, int ranks) {
    const int rank = ctx.rank();
    const Buffer input = reduction.input;
    const PackedOp combine(reduction);
    const SegmentSize segments(input, 3);
    ScratchBuffer scratch(input.dense() ? 2 : 3, segments.bytes);
    co_await scratch.acquire(ctx);
    std::byte* const total = scratch[0];
    std::byte* const arrived = scratch[1];
    for (Count offset = 0; offset < input.bytes(); offset += segments.bytes) {
        const PackedRange prefix(reduction.result(), offset, segments.bytes, scratch[2]);
        const Count bytes = prefix.bytes();
        datatype::pack(input, offset, {total, static_cast<std::size_t>(bytes)});
        bool has_prefix = inclusive;
        if (inclusive) datatype::copy(bytes_at(total, bytes), prefix.packed());
        for (int width = 1; width < ranks; width *= 2) {
            const int partner = rank ^ width;
            if (partner >= ranks) continue;
            const bool total_needed = (rank | width | (width - 1)) + 1 < ranks;
            if (partner > rank || total_needed) ctx.post_send(partner, bytes_at(total, bytes));
            if (partner < rank || total_needed) co_await ctx.receive(partner, bytes_at(arrived, bytes));
            co_await ctx.wait_all();
            if (total_needed) combine(partner < rank ? arrived : total, partner < rank ? total : arrived, total, bytes);
            if (partner > rank) continue;
            if (std::exchange(has_prefix, true)) {
                combine(arrived, prefix.data(), prefix.data(), bytes);
            } else {
                datatype::copy(bytes_at(arrived, bytes), prefix.packed());
            }
        }
        if (has_prefix) prefix.store();
    }
}

/// The last rank of each block tells every rank of the next. No rank waits for a higher one, and there are half as many
/// messages, but one rank sends to half of the others.
Coroutine scan_sklansky(CollContext& ctx, Reduction reduction) {
    const int rank = ctx.rank();
    const PackedOp combine(reduction);
    MergeSink merge(combine);
    for (Count offset = 0; offset < reduction.input.bytes(); offset += segment_bytes) {
        const PackedRange prefix(reduction.result(), offset, segment_bytes, nullptr);
        const std::byte* value = reduction.input.data() + offset;
        for (int width = 1; width < ctx.size(); width *= 2) {
            if ((rank & width) != 0) {
                merge.set_operands(value, false, prefix.data());
                co_await ctx.receive((rank & -width) - 1, prefix.packed(), &merge);
                value = prefix.data();
            } else if (((rank + 1) & (width - 1)) == 0) {
                for (int to = rank + 1; to <= rank + width && to < ctx.size(); ++to) {
                    co_await ctx.wait_send_slot();
                    ctx.post_send(to, bytes_at(value, prefix.bytes()));
                }
                if (value == prefix.data()) co_await ctx.wait_all();
            }
        }
        if (value != prefix.data()) copy_bytes(std::span(value, prefix.bytes()), prefix.data());
    }
    co_await ctx.wait_all();
}

/// The last rank's prefix is the total, which must have the bits that it has in every other call.
Coroutine scan_hierarchical_total(CollContext& ctx, Reduction reduction) {
    const int last = ctx.size() - 1;
    co_await reduce_hierarchical(ctx, reduction, reduction.result(), last);
    if (ctx.rank() != last) co_await scan_recursive_doubling(ctx, reduction, true, last);
}

/// Whether the order of combination cannot show in the result.
bool is_exact(const Reduction& reduction) {
    using datatype::Family;
    const datatype::NamedType* type = reduction.operand_type().shape().uniform;
    return reduction.operation->builtin() && type != nullptr &&
           (type->family == Family::integer || type->family == Family::logical || type->family == Family::byte);
}

}  // namespace

Coroutine scan(CollContext& ctx, Reduction reduction) {
    if (reduction.input.bytes() == 0) return {};
    if (use_hierarchical(ctx, reduction) && !is_exact(reduction)) return scan_hierarchical_total(ctx, reduction);
    const bool streams = reduction.input.dense() && PackedOp(reduction).can_stream();
    if (streams && (ctx.oversubscribed() || ctx.size() <= few_ranks)) return scan_sklansky(ctx, reduction);
    return scan_recursive_doubling(ctx, reduction, true, ctx.size());
}

Coroutine exscan(CollContext& ctx, Reduction reduction) {
    return reduction.input.bytes() == 0 ? Coroutine() : scan_recursive_doubling(ctx, reduction, false, ctx.size());
}

}  // namespace weir::coll
