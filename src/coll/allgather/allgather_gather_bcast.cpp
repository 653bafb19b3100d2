#include "coll/algorithms.hpp"

namespace weir::coll {
namespace {

/// Listed blocks may lie anywhere, so short ones are broadcast packed, a segment at a time.
Coroutine bcast_listed(CollContext& ctx, Blocks all, int blocks) {
    const bool is_root = ctx.rank() == 0;
    const ScratchBuffer packed = co_await acquire_scratch(ctx, 1, std::min(all.bytes(blocks), segment_bytes));
    for (int first = 0, end = 0; first < blocks; first = end) {
        Count bytes = all[end++].bytes();
        while (end < blocks && bytes + all[end].bytes() <= segment_bytes) bytes += all[end++].bytes();
        if (end == first + 1) {
            co_await bcast_intra(ctx, all[first], 0);
            continue;
        }
        const Buffer segment = bytes_at(packed[0], bytes);
        if (!is_root) co_await bcast_intra(ctx, segment, 0);
        Count offset = 0;
        for (int index = first; index < end; offset += all[index++].bytes()) {
            const Buffer target = slice(segment, offset, all[index].bytes());
            datatype::copy(is_root ? all[index] : target, is_root ? target : all[index]);
        }
        if (is_root) co_await bcast_intra(ctx, segment, 0);
    }
}

}  // namespace

Coroutine bcast_blocks(CollContext& ctx, Blocks all, int blocks) {
    if (ctx.size() == 1) return {};
    return all.listed() ? bcast_listed(ctx, all, blocks) : bcast_intra(ctx, all.range(0, blocks), 0);
}

Coroutine allgather_gather_bcast(CollContext& ctx, Buffer mine, Blocks all, Count longest) {
    // This rank's block is sent from `all`, where it has the length that all ranks know.
    ctx.copy(mine, all[ctx.rank()]);
    co_await gather(ctx, all[ctx.rank()], all, 0, longest);
    co_await bcast_blocks(ctx, all, ctx.size());
}

}  // namespace weir::coll
