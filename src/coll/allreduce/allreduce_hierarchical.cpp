#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine allreduce_hierarchical(CollContext& ctx, Reduction reduction) {
    co_await at_level<reduce>(ctx, Level::host, reduction, 0);
    reduction.input = reduction.result();
    if (ctx.location().is_leader()) {
        const CollContext::LevelScope leaders(ctx, Level::leaders);
        co_await allreduce(ctx, reduction);
    }
    co_await at_level<bcast>(ctx, Level::host, reduction.result(), 0);
}

}  // namespace weir::coll
