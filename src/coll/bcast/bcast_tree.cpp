#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine fan_out_tree(CollContext& ctx, Buffer data, int root, int arity) {
    const TreeNode tree(ctx.rank(), ctx.size(), root, arity);
    if (tree.has_parent()) co_await ctx.receive(tree.parent(), data);
    for (int index = 0; index < tree.children(); ++index) {
        co_await ctx.wait_send_slot();
        ctx.post_send(tree.child(index), data);
    }
    co_await ctx.wait_all();
}

Coroutine fan_out_hierarchical(CollContext& ctx, Buffer data, int root, Count whole_bytes) {
    const RankLocation own = ctx.location();
    const RankLocation source = ctx.team().hierarchy().locate(root);
    // A leader sends to other hosts first, unless the root is another rank of its own host.
    const bool host_first = own.host == source.host && !source.is_leader();
    if (host_first) co_await at_level<fan_out>(ctx, Level::host, data, source.index, whole_bytes);
    if (own.is_leader()) co_await at_level<fan_out>(ctx, Level::leaders, data, source.host, whole_bytes);
    if (!host_first) co_await at_level<fan_out>(ctx, Level::host, data, 0, whole_bytes);
}

Coroutine bcast_inter(CollContext& ctx, Buffer data, int root) {
    if (ctx.rank() == 0) co_await ctx.receive(ctx.partner(root), data);
    co_await bcast_intra(ctx, data, 0);
}

}  // namespace weir::coll
