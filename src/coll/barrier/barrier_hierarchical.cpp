#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine barrier_hierarchical(CollContext& ctx) {
    {
        const CollContext::LevelScope host(ctx, Level::host);
        co_await fan_in(ctx);
    }
    if (ctx.location().is_leader()) {
        const CollContext::LevelScope leaders(ctx, Level::leaders);
        co_await barrier_dissemination(ctx);
    }
    const CollContext::LevelScope host(ctx, Level::host);
    co_await fan_out(ctx, no_data(), 0, 0);
}

}  // namespace weir::coll
