#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine allgather_inter(CollContext& ctx, Buffer mine, Blocks all) {
    const int own_root = ctx.rank() == 0 ? inter_root : inter_proc_null;
    const bool sends_first = ctx.team().local()[0] < ctx.team().partners()[0];
    const Count outgoing = all.listed() ? lengths_differ : mine.bytes();
    const Count incoming = all.listed() ? lengths_differ : all[0].bytes();
    if (sends_first) co_await gather(ctx, mine, all, 0, outgoing);
    co_await gather(ctx, mine, all, own_root, incoming);
    if (!sends_first) co_await gather(ctx, mine, all, 0, outgoing);
    co_await bcast_blocks(ctx, all, ctx.partner_count());
}

}  // namespace weir::coll
