#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine alltoall_in_place_copy(CollContext& ctx, Blocks blocks) {
    const Buffer whole = blocks.range(0, ctx.size());
    const ScratchBuffer copy = co_await acquire_scratch(ctx, 1, whole.bytes());
    datatype::copy(whole, bytes_at(copy[0], whole.bytes()));
    const Blocks outgoing = Blocks::consecutive(bytes_at(copy[0], blocks[0].bytes()));
    co_await alltoall(ctx, outgoing, blocks);
}

Coroutine alltoall_in_place_pairwise(CollContext& ctx, Blocks blocks) {
    const ScratchBuffer scratch = co_await acquire_scratch(ctx, 2, std::min(blocks.longest(ctx.size()), segment_bytes));
    const Count steps = std::bit_ceil(static_cast<unsigned>(ctx.size()));
    for (Count step = 1; step < steps; ++step) {
        const int partner = static_cast<int>(ctx.rank() ^ step);
        if (partner >= ctx.size()) continue;
        const Buffer block = blocks[partner];
        for (Count offset = 0; offset < block.bytes(); offset += segment_bytes) {
            const PackedRange range(block, offset, segment_bytes, scratch[0]);
            datatype::pack(block, offset, {scratch[1], static_cast<std::size_t>(range.bytes())});
            ctx.post_send(partner, bytes_at(scratch[1], range.bytes()));
            co_await ctx.receive(partner, range.packed());
            range.store();
            co_await ctx.wait_all();
        }
    }
}

}  // namespace weir::coll
