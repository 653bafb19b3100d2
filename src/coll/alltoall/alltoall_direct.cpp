#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine alltoall_direct(CollContext& ctx, Blocks outgoing, Blocks incoming) {
    // Two ranks need no schedule, and so no coroutine frame.
    if (ctx.size() == 2 && !ctx.inter() && ctx.is_blocking()) {
        const int other = 1 - ctx.rank();
        if (outgoing[other].bytes() > 0) ctx.post_send(other, outgoing[other]);
        ctx.copy(outgoing[ctx.rank()], incoming[ctx.rank()]);
        if (incoming[other].bytes() > 0) std::ignore = ctx.receive_up_to(other, incoming[other]);
        return end_with(ctx.wait_all());
    }
    const OwnBlock own = ctx.inter() ? OwnBlock{} : OwnBlock{outgoing[ctx.rank()], incoming[ctx.rank()]};
    return exchange_blocks(ctx, MessageSchedule::to_all(ctx, outgoing), MessageSchedule::from_all(ctx, incoming), own);
}

}  // namespace weir::coll
