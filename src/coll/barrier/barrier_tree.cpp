#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine fan_in_tree(CollContext& ctx, int arity) {
    const TreeNode tree(ctx.rank(), ctx.size(), 0, arity);
    for (int index = 0; index < tree.children(); ++index) co_await ctx.receive(tree.child(index), no_data());
    if (tree.has_parent()) ctx.post_send(tree.parent(), no_data());
    co_await ctx.wait_all();
}

Coroutine fan_in_hierarchical(CollContext& ctx) {
    for (const Level level : {Level::host, Level::leaders}) {
        const CollContext::LevelScope scope(ctx, level);
        co_await fan_in(ctx);
        if (!ctx.location().is_leader()) break;
    }
}

Coroutine barrier_tree(CollContext& ctx) {
    co_await fan_in(ctx);
    if (ctx.inter() && ctx.rank() == 0) {
        ctx.post_send(remote_rank_0, no_data());
        co_await ctx.receive(remote_rank_0, no_data());
    }
    co_await fan_out(ctx, no_data(), 0, 0);
}

}  // namespace weir::coll
