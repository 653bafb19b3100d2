#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {

/// Each rank keeps the total of its range of ranks beside its own prefix.
Coroutine scan_recursive_doubling(CollContext& ctx, Reduction reduction, bool inclusive, int ranks) {
    const int rank = ctx.rank();
    const Buffer input = reduction.input;
    const PackedOp combine(ctx, reduction);
    const SegmentSize segments(input, 3);
    const ScratchBuffer scratch = co_await acquire_scratch(ctx, input.dense() ? 2 : 3, segments.bytes);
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

Coroutine scan_last_rank_by_reduce(CollContext& ctx, Reduction reduction) {
    const int last = ctx.size() - 1;
    co_await reduce_intra(ctx, reduction, reduction.result(), last);
    if (ctx.rank() != last) co_await scan_recursive_doubling(ctx, reduction, true, last);
}

}  // namespace weir::coll
