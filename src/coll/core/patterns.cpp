#include "coll/core/patterns.hpp"

#include <tuple>

#include "coll/collectives.hpp"
#include "coll/core/scratch_buffer.hpp"
#include "coll/core/tree_node.hpp"

namespace weir::coll {

MessageSchedule::MessageSchedule(const CollContext& ctx, Blocks blocks, int direction)
    : blocks_(blocks), direction_(direction), ring_(std::max(ctx.size(), ctx.partners())), partners_(ctx.partners()) {
    steps_ = ctx.inter() ? ring_ : ring_ - 1;
    first_ = ctx.inter() ? ctx.rank() : ctx.rank() + direction;
}

MessageSchedule::Message MessageSchedule::operator[](int step) const {
    if (edges_ != nullptr) return {edges_[step].rank, blocks_[edges_[step].block]};
    Count rank = Count{first_} + direction_ * step;
    if (rank < 0) rank += ring_;
    if (rank >= ring_) rank -= ring_;
    if (rank >= partners_ || (skipped_ != nullptr && (*skipped_)[rank])) return {};
    const Buffer block = blocks_[static_cast<int>(rank)];
    return {block.bytes() > 0 ? static_cast<int>(rank) : -1, block};
}

Coroutine exchange_blocks(CollContext& ctx, MessageSchedule outgoing, MessageSchedule incoming, OwnBlock own) {
    int sent = 0;
    int posted = 0;
    const auto can_send = [&] { return sent < outgoing.steps() && ctx.may_send(); };
    const auto can_receive = [&] { return posted < incoming.steps() && ctx.may_receive(); };
    const auto all_issued = [&] { return sent == outgoing.steps() && posted == incoming.steps(); };
    while (true) {
        while (can_send()) {
            const MessageSchedule::Message message = outgoing[sent++];
            if (message.rank >= 0) ctx.post_send(ctx.partner(message.rank), message.block);
        }
        if (own.from.count > 0) ctx.copy(std::exchange(own.from, {}), own.to);
        while (can_receive()) {
            const MessageSchedule::Message message = incoming[posted++];
            if (message.rank < 0) continue;
            if (all_issued()) {
                co_await ctx.receive_up_to(ctx.partner(message.rank), message.block);
            } else {
                ctx.post_receive(ctx.partner(message.rank), message.block);
            }
        }
        if (all_issued()) break;
        if (!can_send()) co_await ctx.wait_any();
    }
    co_await ctx.wait_all();
}

namespace {

constexpr Count pipeline_bytes = 32 * kib;

Coroutine suspend_for(CollContext::Awaiter wait) { co_await wait; }

/// The last step of a routine. It costs no coroutine unless it has to suspend, which a blocking call never does.
Coroutine end_with(CollContext::Awaiter wait) { return wait.await_ready() ? Coroutine() : suspend_for(wait); }

bool is_pair(const CollContext& ctx) { return ctx.size() == 2 && !ctx.inter(); }

bool is_root(const CollContext& ctx, int root) { return root == (ctx.inter() ? inter_root : ctx.rank()); }

bool use_flat_tree(const CollContext& ctx) { return ctx.size() <= 2 || ctx.oversubscribed(); }

int radix_for(const CollContext& ctx, Count bytes) {
    if (use_flat_tree(ctx)) return flat_radix;
    if (bytes <= pipeline_bytes) return ctx.multi_host() && ctx.size() > few_ranks ? binomial : short_radix;
    // In a chain every rank sends each byte once, but it takes as many steps to fill as there are ranks.
    return bytes / pipeline_bytes >= 2 * Count{ctx.size()} ? 1 : 2;
}

Coroutine fan_out_tree(CollContext& ctx, Buffer data, int root, int radix) {
    const TreeNode tree(ctx.rank(), ctx.size(), root, radix);
    if (tree.has_parent()) co_await ctx.receive(tree.parent(), data);
    for (int index = 0; index < tree.children(); ++index) {
        co_await ctx.wait_send_slot();
        ctx.post_send(tree.child(index), data);
    }
    co_await ctx.wait_all();
}

Coroutine fan_out_at_level(CollContext& ctx, Level level, Buffer data, int root, Count whole_bytes) {
    const CollContext::LevelScope scope(ctx, level);
    co_await fan_out(ctx, data, root, whole_bytes);
}

Coroutine fan_out_hierarchical(CollContext& ctx, Buffer data, int root, Count whole_bytes) {
    const RankLocation own = ctx.location();
    const RankLocation source = ctx.team().hierarchy().locate(root);
    // A leader feeds the network before its own host, unless that is where it gets the data.
    const bool host_first = own.host == source.host && !source.is_leader();
    if (host_first) co_await fan_out_at_level(ctx, Level::host, data, source.index, whole_bytes);
    if (own.is_leader()) co_await fan_out_at_level(ctx, Level::leaders, data, source.host, whole_bytes);
    if (!host_first) co_await fan_out_at_level(ctx, Level::host, data, 0, whole_bytes);
}

Coroutine fan_in_tree(CollContext& ctx) {
    const TreeNode tree(ctx.rank(), ctx.size(), 0, radix_for(ctx, 0));
    const Buffer nothing = datatype::bytes_at(nullptr, 0);
    for (int index = 0; index < tree.children(); ++index) co_await ctx.receive(tree.child(index), nothing);
    if (tree.has_parent()) ctx.post_send(tree.parent(), nothing);
    co_await ctx.wait_all();
}

Coroutine fan_in_hierarchical(CollContext& ctx) {
    for (const Level level : {Level::host, Level::leaders}) {
        const CollContext::LevelScope scope(ctx, level);
        co_await fan_in_tree(ctx);
        if (!ctx.location().is_leader()) break;
    }
}

}  // namespace

Coroutine send(CollContext& ctx, PeerRank to, Buffer data) {
    ctx.post_send(to, data);
    return end_with(ctx.wait_all());
}

Coroutine alltoall_direct(CollContext& ctx, Blocks outgoing, Blocks incoming) {
    if (is_pair(ctx) && ctx.is_blocking()) {
        const int other = 1 - ctx.rank();
        if (outgoing[other].bytes() > 0) ctx.post_send(other, outgoing[other]);
        ctx.copy(outgoing[ctx.rank()], incoming[ctx.rank()]);
        if (incoming[other].bytes() > 0) std::ignore = ctx.receive_up_to(other, incoming[other]);
        return end_with(ctx.wait_all());
    }
    const OwnBlock own = ctx.inter() ? OwnBlock{} : OwnBlock{outgoing[ctx.rank()], incoming[ctx.rank()]};
    return exchange_blocks(ctx, MessageSchedule::to_all(ctx, outgoing), MessageSchedule::from_all(ctx, incoming), own);
}

Coroutine gather_direct(CollContext& ctx, Buffer mine, Blocks all, int root) {
    if (is_root(ctx, root)) {
        const OwnBlock own = root == inter_root ? OwnBlock{} : OwnBlock{mine, all[root]};
        return exchange_blocks(ctx, {}, MessageSchedule::from_all(ctx, all), own);
    }
    if (root == inter_proc_null || mine.bytes() == 0) return {};
    return send(ctx, ctx.partner(root), mine);
}

Coroutine scatter_direct(CollContext& ctx, Blocks all, Buffer mine, int root) {
    if (is_pair(ctx) && ctx.rank() == root) {
        if (all[1 - root].bytes() > 0) ctx.post_send(1 - root, all[1 - root]);
        ctx.copy(all[root], mine);
        return end_with(ctx.wait_all());
    }
    if (is_root(ctx, root)) {
        const OwnBlock own = root == inter_root ? OwnBlock{} : OwnBlock{all[root], mine};
        return exchange_blocks(ctx, MessageSchedule::to_all(ctx, all), {}, own);
    }
    if (root == inter_proc_null || mine.bytes() == 0) return {};
    return end_with(ctx.receive_up_to(ctx.partner(root), mine));
}

Coroutine fan_out(CollContext& ctx, Buffer data, int root, Count whole_bytes) {
    if (ctx.size() == 2) {
        return ctx.rank() == root ? send(ctx, 1 - root, data) : end_with(ctx.receive(root, data));
    }
    if (ctx.size() > 2 && ctx.two_level()) return fan_out_hierarchical(ctx, data, root, whole_bytes);
    return fan_out_tree(ctx, data, root, radix_for(ctx, whole_bytes));
}

Coroutine bcast_pipeline(CollContext& ctx, Buffer data, int root, Count start, Count end) {
    ScratchBuffer scratch(data.dense() ? 0 : 1, pipeline_bytes);
    co_await scratch.acquire(ctx);
    for (Count offset = start; offset < end; offset += pipeline_bytes) {
        const PackedRange range(data, offset, std::min(pipeline_bytes, end - offset), scratch[0]);
        if (ctx.rank() == root) range.load();
        co_await fan_out(ctx, range.packed(), root, data.bytes());
        if (ctx.rank() != root) range.store();
    }
}

Coroutine fan_in(CollContext& ctx) { return ctx.two_level() ? fan_in_hierarchical(ctx) : fan_in_tree(ctx); }

Coroutine bcast_intra(CollContext& ctx, Buffer data, int root) {
    if (ctx.size() == 1 || data.bytes() == 0) return {};
    if (data.bytes() <= pipeline_bytes || use_flat_tree(ctx)) return fan_out(ctx, data, root, data.bytes());
    return bcast_pipeline(ctx, data, root, 0, data.bytes());
}

bool DoublingStep::balanced(int size) {
    constexpr Count max_targets = 8;
    for (Count width = 2 * max_targets; width < size; width *= 2) {
        const Count upper_size = size % (2 * width) - width;
        if (upper_size > 0 && upper_size * max_targets < width) return false;
    }
    return true;
}

}  // namespace weir::coll
