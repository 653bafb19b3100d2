// The collectives that move data and combine none.

#include <bit>

#include "coll/collectives.hpp"
#include "coll/patterns.hpp"
#include "coll/scratch.hpp"

namespace weir::coll {

namespace {

using datatype::bytes_at;

int tree_radix() { return p2p::engine().crowded() ? crowded_radix : short_radix; }

Routine barrier_by_dissemination(Channel& channel) {
    const Buffer nothing = bytes_at(nullptr, 0);
    const int rank = channel.rank();
    const int size = channel.size();
    for (Count doubled = 1; doubled < size; doubled *= 2) {
        const int distance = static_cast<int>(doubled);
        channel.post_send(rank < size - distance ? rank + distance : rank - (size - distance), nothing);
        co_await channel.receive(rank >= distance ? rank - distance : rank + (size - distance), nothing);
    }
    co_await channel.all_done();
}

Routine barrier_through_leaders(Channel& channel) {
    const Buffer nothing = bytes_at(nullptr, 0);
    co_await report_up(channel, tree_radix());
    if (channel.team().inter() && channel.rank() == 0) {
        channel.post_send(remote_leader, nothing);
        co_await channel.receive(remote_leader, nothing);
    }
    co_await pass_down(channel, nothing, 0, tree_radix());
}

Routine bcast_from_other_group(Channel& channel, Buffer data, int root) {
    if (channel.rank() == 0) co_await channel.receive(channel.partner(root), data);
    co_await bcast_locally(channel, data, 0);
}

Routine receive_block(Channel& channel, Party from, Buffer block) { co_await channel.receive_up_to(from, block); }

bool is_root(const Channel& channel, int root) { return root == (channel.team().inter() ? this_root : channel.rank()); }

Count total_bytes(const Blocks& blocks, int count) {
    if (!blocks.listed()) return blocks.run(0, count).bytes();
    Count bytes = 0;
    for (int index = 0; index < count; ++index) bytes += blocks[index].bytes();
    return bytes;
}

Routine allgather_by_doubling(Channel& channel, Buffer mine, Blocks all) {
    channel.copy(mine, all[channel.rank()]);
    for (int width = 1; width < channel.size(); width *= 2) {
        const Doubling step(channel.rank(), channel.size(), width);
        if (step.idle()) continue;
        step.send(channel, all.run(step.other_first ^ width, step.own_size));
        co_await channel.receive(step.source, all.run(step.other_first, step.other_size));
        co_await channel.all_done();
    }
}

/// Listed blocks may lie anywhere, so they are broadcast packed.
Routine allgather_through_leader(Channel& channel, Buffer mine, Blocks all, Count bytes) {
    co_await gather(channel, mine, all, 0);
    if (!all.listed()) {
        co_await bcast_locally(channel, all.run(0, channel.size()), 0);
        co_return;
    }
    Scratch packed(1, bytes);
    co_await packed.take(channel);
    const bool leader = channel.rank() == 0;
    if (!leader) co_await bcast_locally(channel, bytes_at(packed[0], bytes), 0);
    std::byte* next = packed[0];
    for (int rank = 0; rank < channel.size(); ++rank) {
        const Buffer place = bytes_at(next, all[rank].bytes());
        datatype::copy(leader ? all[rank] : place, leader ? place : all[rank]);
        next += place.count;
    }
    if (leader) co_await bcast_locally(channel, bytes_at(packed[0], bytes), 0);
}

Routine alltoall_from_copy(Channel& channel, Blocks blocks) {
    const Buffer whole = blocks.run(0, channel.size());
    Scratch copy(1, whole.bytes());
    co_await copy.take(channel);
    datatype::copy(whole, bytes_at(copy[0], whole.bytes()));
    const Blocks outgoing = Blocks::in_a_row(bytes_at(copy[0], blocks[0].bytes()));
    co_await exchange(channel, Route::to_all(channel.team(), outgoing), Route::from_all(channel.team(), blocks));
}

Routine alltoall_by_swapping(Channel& channel, Blocks blocks) {
    Count longest = 0;
    for (int rank = 0; rank < channel.size(); ++rank) longest = std::max(longest, blocks[rank].bytes());
    Scratch room(2, std::min(longest, segment_bytes));
    co_await room.take(channel);
    const Count steps = std::bit_ceil(static_cast<unsigned>(channel.size()));
    for (Count step = 1; step < steps; ++step) {
        const int partner = static_cast<int>(channel.rank() ^ step);
        if (partner >= channel.size()) continue;
        const Buffer block = blocks[partner];
        for (Count offset = 0; offset < block.bytes(); offset += segment_bytes) {
            const Stretch stretch(block, offset, segment_bytes, room[0]);
            datatype::pack(block, offset, {room[1], static_cast<std::size_t>(stretch.bytes())});
            channel.post_send(partner, bytes_at(room[1], stretch.bytes()));
            co_await channel.receive(partner, stretch.packed());
            stretch.store();
            co_await channel.all_done();
        }
    }
}

}  // namespace

Routine barrier(Channel& channel) {
    const bool flat = channel.team().inter() || (channel.size() > 2 && p2p::engine().crowded());
    return flat ? barrier_through_leaders(channel) : barrier_by_dissemination(channel);
}

Routine bcast(Channel& channel, Buffer data, int root) {
    if (!channel.team().inter()) return bcast_locally(channel, data, root);
    if (root == other_root || data.bytes() == 0) return {};
    return root == this_root ? send(channel, remote_leader, data) : bcast_from_other_group(channel, data, root);
}

Routine gather(Channel& channel, Buffer mine, Blocks all, int root) {
    if (is_root(channel, root)) {
        const OwnBlock own = root == this_root ? OwnBlock{} : OwnBlock{mine, all[root]};
        return exchange(channel, {}, Route::from_all(channel.team(), all), own);
    }
    if (root == other_root || mine.bytes() == 0) return {};
    return send(channel, channel.partner(root), mine);
}

Routine scatter(Channel& channel, Blocks all, Buffer mine, int root) {
    if (is_root(channel, root)) {
        const OwnBlock own = root == this_root ? OwnBlock{} : OwnBlock{all[root], mine};
        return exchange(channel, Route::to_all(channel.team(), all), {}, own);
    }
    if (root == other_root || mine.bytes() == 0) return {};
    return receive_block(channel, channel.partner(root), mine);
}

Routine allgather(Channel& channel, Buffer mine, Blocks all) {
    constexpr int most_ranks_for_direct = 16;
    constexpr Count short_block_bytes = kib;
    const int size = channel.size();
    if (!channel.team().inter() && size > 2) {
        const Count bytes = total_bytes(all, size);
        if (bytes == 0) return {};
        if (bytes <= segment_bytes || (!all.listed() && bytes <= size * short_block_bytes)) {
            const bool crowded = p2p::engine().crowded();
            if (!crowded && !all.listed() && Doubling::suits(size)) return allgather_by_doubling(channel, mine, all);
            if (crowded || size > most_ranks_for_direct) return allgather_through_leader(channel, mine, all, bytes);
        }
    }
    return alltoall(channel, Blocks::repeating(mine), all);
}

Routine alltoall(Channel& channel, Blocks outgoing, Blocks incoming) {
    const Team& team = channel.team();
    const OwnBlock own = team.inter() ? OwnBlock{} : OwnBlock{outgoing[team.rank()], incoming[team.rank()]};
    return exchange(channel, Route::to_all(team, outgoing), Route::from_all(team, incoming), own);
}

Routine alltoall_in_place(Channel& channel, Blocks blocks) {
    const bool fits = !blocks.listed() && total_bytes(blocks, channel.size()) <= most_scratch_bytes;
    return fits ? alltoall_from_copy(channel, blocks) : alltoall_by_swapping(channel, blocks);
}

Routine neighbor_exchange(Channel& channel, Blocks outgoing, Blocks incoming) {
    const Neighborhood& neighborhood = *channel.team().neighborhood;
    return exchange(channel, {neighborhood.outgoing, outgoing}, {neighborhood.incoming, incoming});
}

}  // namespace weir::coll
