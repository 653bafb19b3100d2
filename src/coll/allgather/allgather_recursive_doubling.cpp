#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine allgather_recursive_doubling(CollContext& ctx, Buffer mine, Blocks all) {
    ctx.copy(mine, all[ctx.rank()]);
    for (int width = 1; width < ctx.size(); width *= 2) {
        const DoublingStep step(ctx.rank(), ctx.size(), width);
        if (step.idle()) continue;
        step.send(ctx, all.range(step.other_first ^ width, step.own_size));
        co_await ctx.receive(step.source, all.range(step.other_first, step.other_size));
        co_await ctx.wait_all();
    }
}

}  // namespace weir::coll
