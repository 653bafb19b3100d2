// The collectives that move data and combine none, but for allgather.

#include <bit>

#include "coll/bcast/bcast_shm.hpp"
#include "coll/collectives.hpp"
#include "coll/core/patterns.hpp"
#include "coll/core/scratch_buffer.hpp"
#include "coll/gather/gather_tree.hpp"
#include "coll/shm/shm_collectives.hpp"

namespace weir::coll {

namespace {

using datatype::bytes_at;

Coroutine barrier_dissemination(CollContext& ctx) {
    const Buffer nothing = bytes_at(nullptr, 0);
    const int rank = ctx.rank();
    const int size = ctx.size();
    for (Count doubled = 1; doubled < size; doubled *= 2) {
        const int distance = static_cast<int>(doubled);
        ctx.post_send(rank < size - distance ? rank + distance : rank - (size - distance), nothing);
        co_await ctx.receive(rank >= distance ? rank - distance : rank + (size - distance), nothing);
    }
    co_await ctx.wait_all();
}

Coroutine barrier_direct(CollContext& ctx) {
    const Buffer nothing = bytes_at(nullptr, 0);
    for (int step = 1; step < ctx.size(); ++step) ctx.post_send((ctx.rank() + step) % ctx.size(), nothing);
    for (int step = 1; step < ctx.size(); ++step) {
        co_await ctx.receive((ctx.rank() + step) % ctx.size(), nothing);
    }
    co_await ctx.wait_all();
}

Coroutine barrier_fan_in_out(CollContext& ctx) {
    const Buffer nothing = bytes_at(nullptr, 0);
    co_await fan_in(ctx);
    if (ctx.inter() && ctx.rank() == 0) {
        ctx.post_send(remote_leader, nothing);
        co_await ctx.receive(remote_leader, nothing);
    }
    co_await fan_out(ctx, nothing, 0, 0);
}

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
    co_await fan_out(ctx, bytes_at(nullptr, 0), 0, 0);
}

Coroutine bcast_inter(CollContext& ctx, Buffer data, int root) {
    if (ctx.rank() == 0) co_await ctx.receive(ctx.partner(root), data);
    co_await bcast_intra(ctx, data, 0);
}

Coroutine alltoall_in_place_copy(CollContext& ctx, Blocks blocks) {
    const Buffer whole = blocks.range(0, ctx.size());
    ScratchBuffer copy(1, whole.bytes());
    co_await copy.acquire(ctx);
    datatype::copy(whole, bytes_at(copy[0], whole.bytes()));
    const Blocks outgoing = Blocks::consecutive(bytes_at(copy[0], blocks[0].bytes()));
    co_await alltoall(ctx, outgoing, blocks);
}

Coroutine alltoall_in_place_pairwise(CollContext& ctx, Blocks blocks) {
    ScratchBuffer scratch(2, std::min(blocks.longest(ctx.size()), segment_bytes));
    co_await scratch.acquire(ctx);
    const Count steps = std::bit_ceil(static_cast<unsigned>(ctx.size()));
    for (Count step = 1; step < steps; ++step) {
        const int partner = static_cast<int>(ctx.rank() ^ step);
        if (partner >= ctx.size()) continue;
        const Buffer block = blocks[partner];
        for (Count offset = 0; offset < block.bytes(); offset += segment_bytes) {
            const PackedRange range(block, offset, segment_bytes, scratch[0]);
            datatype::pack(block, offset, {scratch[1], static_cast<std::size_t>(range.bytes())});
            ctx.post_send(partner, bytes_at(scratch[1], range.bytes()));
            co_await ctx.receive(partner, range.packed());
            range.store();
            co_await ctx.wait_all();
        }
    }
}

}  // namespace

Coroutine barrier(CollContext& ctx) {
    if (ctx.inter()) return barrier_fan_in_out(ctx);
    if (ctx.size() == 2 && ctx.is_blocking()) {
        ctx.sendrecv_blocking(1 - ctx.rank(), bytes_at(nullptr, 0), bytes_at(nullptr, 0));
        return {};
    }
    if (try_barrier_shm(ctx)) return {};
    if (use_direct(ctx, 0)) return barrier_direct(ctx);
    if (ctx.size() > 2 && ctx.oversubscribed()) return barrier_fan_in_out(ctx);
    if (ctx.size() > 2 && ctx.two_level()) return barrier_hierarchical(ctx);
    return barrier_dissemination(ctx);
}

Coroutine bcast(CollContext& ctx, Buffer data, int root) {
    if (use_bcast_shm(ctx, data.bytes())) return bcast_shm(ctx, data, root);
    if (!ctx.inter()) return bcast_intra(ctx, data, root);
    if (root == inter_proc_null || data.bytes() == 0) return {};
    return root == inter_root ? send(ctx, remote_leader, data) : bcast_inter(ctx, data, root);
}

Coroutine gather(CollContext& ctx, Buffer mine, Blocks all, int root, Count longest) {
    return use_gather_tree(ctx, root, longest) ? gather_tree(ctx, mine, all, root, longest)
                                               : gather_direct(ctx, mine, all, root);
}

Coroutine scatter(CollContext& ctx, Blocks all, Buffer mine, int root, Count longest) {
    return use_gather_tree(ctx, root, longest) ? scatter_tree(ctx, all, mine, root, longest)
                                               : scatter_direct(ctx, all, mine, root);
}

Coroutine alltoall(CollContext& ctx, Blocks outgoing, Blocks incoming) {
    if (try_alltoall_shm(ctx, outgoing, incoming)) return {};
    const Count longest = outgoing.uniform() ? outgoing.longest(ctx.partners()) : lengths_differ;
    return use_bruck(ctx, longest) ? alltoall_bruck(ctx, outgoing, incoming, longest)
                                   : alltoall_direct(ctx, outgoing, incoming);
}

Coroutine alltoall_in_place(CollContext& ctx, Blocks blocks) {
    const bool fits = !blocks.listed() && blocks.bytes(ctx.size()) <= max_scratch_bytes;
    return fits ? alltoall_in_place_copy(ctx, blocks) : alltoall_in_place_pairwise(ctx, blocks);
}

Coroutine neighbor_exchange(CollContext& ctx, Blocks outgoing, Blocks incoming) {
    const Neighborhood& neighborhood = *ctx.team().neighborhood;
    return exchange_blocks(ctx, {neighborhood.outgoing, outgoing}, {neighborhood.incoming, incoming});
}

}  // namespace weir::coll
