#include "coll/collectives.hpp"
#include "coll/core/patterns.hpp"
#include "coll/core/scratch_buffer.hpp"
#include "coll/gather/gather_tree.hpp"
#include "coll/shm/shm_collectives.hpp"

namespace weir::coll {

namespace {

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

/// Listed blocks may lie anywhere, so short ones are broadcast packed, a segment at a time.
Coroutine bcast_listed(CollContext& ctx, Blocks all, int blocks) {
    const bool leader = ctx.rank() == 0;
    ScratchBuffer packed(1, std::min(all.bytes(blocks), segment_bytes));
    co_await packed.acquire(ctx);
    for (int first = 0, end = 0; first < blocks; first = end) {
        Count bytes = all[end++].bytes();
        while (end < blocks && bytes + all[end].bytes() <= segment_bytes) bytes += all[end++].bytes();
        if (end == first + 1) {
            co_await bcast_intra(ctx, all[first], 0);
            continue;
        }
        const Buffer segment = datatype::bytes_at(packed[0], bytes);
        if (!leader) co_await bcast_intra(ctx, segment, 0);
        Count offset = 0;
        for (int index = first; index < end; offset += all[index++].bytes()) {
            const Buffer target = slice(segment, offset, all[index].bytes());
            datatype::copy(leader ? all[index] : target, leader ? target : all[index]);
        }
        if (leader) co_await bcast_intra(ctx, segment, 0);
    }
}

/// From rank 0 to the rest of the local group.
Coroutine bcast_blocks(CollContext& ctx, Blocks all, int blocks) {
    if (ctx.size() == 1) return {};
    return all.listed() ? bcast_listed(ctx, all, blocks) : bcast_intra(ctx, all.range(0, blocks), 0);
}

Coroutine allgather_gather_bcast(CollContext& ctx, Buffer mine, Blocks all) {
    const Count longest = all.longest(ctx.size());
    // It is sent from its place, so that its length is the one that all ranks know.
    ctx.copy(mine, all[ctx.rank()]);
    co_await gather(ctx, all[ctx.rank()], all, 0, longest <= max_bundled_bytes ? longest : lengths_differ);
    co_await bcast_blocks(ctx, all, ctx.size());
}

/// On a leader: in each step it passes one host's blocks on, so every block enters every other host once.
Coroutine leader_ring(CollContext& ctx, Blocks all) {
    const Hierarchy& hierarchy = ctx.team().hierarchy();
    const int own = ctx.location().host;
    const auto before = [&](int host) { return (host == 0 ? hierarchy.hosts() : host) - 1; };
    const int next = hierarchy.leader_of((own + 1) % hierarchy.hosts());
    const int previous = hierarchy.leader_of(before(own));
    const auto block_at = [&](int host, int index) {
        return index < hierarchy.ranks_on(host) ? all[hierarchy.rank_at({host, index})]
                                                : datatype::bytes_at(nullptr, 0);
    };
    for (int host = own; before(host) != own; host = before(host)) {
        for (int index = 0; index < std::max(hierarchy.ranks_on(host), hierarchy.ranks_on(before(host))); ++index) {
            const Buffer outgoing = block_at(host, index);
            const Buffer incoming = block_at(before(host), index);
            co_await ctx.wait_send_slot();
            if (outgoing.bytes() > 0) ctx.post_send(next, outgoing);
            if (incoming.bytes() > 0) co_await ctx.receive(previous, incoming);
        }
    }
    co_await ctx.wait_all();
}

Coroutine allgather_ring(CollContext& ctx, Buffer mine, Blocks all) {
    const Hierarchy& hierarchy = ctx.team().hierarchy();
    const RankLocation own = ctx.location();
    const int ranks = ctx.size();
    const Buffer own_block = all[ctx.rank()];
    ctx.copy(mine, own_block);
    if (own.is_leader()) {
        for (int index = 1; index < hierarchy.ranks_on(own.host); ++index) {
            const int rank = hierarchy.rank_at({own.host, index});
            if (all[rank].bytes() > 0) co_await ctx.receive(rank, all[rank]);
        }
        co_await leader_ring(ctx, all);
    } else if (own_block.bytes() > 0) {
        co_await send(ctx, hierarchy.leader_of(own.host), own_block);
    }
    const CollContext::LevelScope host(ctx, Level::host);
    co_await bcast_blocks(ctx, all, ranks);
}

/// Each group in turn gathers for rank 0 of the other.
Coroutine allgather_inter(CollContext& ctx, Buffer mine, Blocks all) {
    const int own_root = ctx.rank() == 0 ? inter_root : inter_proc_null;
    const bool sends_first = ctx.team().local()[0] < ctx.team().partners()[0];
    const Count outgoing = all.listed() ? lengths_differ : mine.bytes();
    const Count incoming = all.listed() ? lengths_differ : all[0].bytes();
    if (sends_first) co_await gather(ctx, mine, all, 0, outgoing);
    co_await gather(ctx, mine, all, own_root, incoming);
    if (!sends_first) co_await gather(ctx, mine, all, 0, outgoing);
    co_await bcast_blocks(ctx, all, ctx.partners());
}

Coroutine allgather_direct(CollContext& ctx, Buffer mine, Blocks all) {
    return alltoall_direct(ctx, Blocks::repeating(mine), all);
}

Coroutine allgather_single_host(CollContext& ctx, Buffer mine, Blocks all, Count bytes) {
    constexpr int max_direct_ranks = 16;
    constexpr Count short_block_bytes = kib;
    const int size = ctx.size();
    if (use_direct(ctx, bytes / size)) return allgather_direct(ctx, mine, all);
    if (bytes <= segment_bytes || (!all.listed() && bytes <= size * short_block_bytes)) {
        const bool oversubscribed = ctx.oversubscribed();
        if (!oversubscribed && !all.listed() && DoublingStep::balanced(size))
            return allgather_recursive_doubling(ctx, mine, all);
        if (oversubscribed || size > max_direct_ranks) return allgather_gather_bcast(ctx, mine, all);
    }
    return allgather_direct(ctx, mine, all);
}

Coroutine allgather_multi_host(CollContext& ctx, Buffer mine, Blocks all, Count bytes) {
    const int size = ctx.size();
    if (!ctx.two_level() && size <= few_ranks) return allgather_direct(ctx, mine, all);
    if (bytes > size * max_bundled_bytes) return allgather_ring(ctx, mine, all);
    if (!ctx.two_level() && !all.listed() && DoublingStep::balanced(size))
        return allgather_recursive_doubling(ctx, mine, all);
    return allgather_gather_bcast(ctx, mine, all);
}

}  // namespace

Coroutine allgather(CollContext& ctx, Buffer mine, Blocks all) {
    if (ctx.inter()) {
        const bool many = std::max(ctx.size(), ctx.partners()) > few_ranks && ctx.either_multi_host();
        return many ? allgather_inter(ctx, mine, all) : allgather_direct(ctx, mine, all);
    }
    if (ctx.size() <= 2) return allgather_direct(ctx, mine, all);
    if (try_allgather_shm(ctx, mine, all)) return {};
    const Count bytes = all.bytes(ctx.size());
    if (bytes == 0) return {};
    return ctx.multi_host() ? allgather_multi_host(ctx, mine, all, bytes)
                            : allgather_single_host(ctx, mine, all, bytes);
}

}  // namespace weir::coll
