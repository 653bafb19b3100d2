#include "coll/gather/gather_tree.hpp"

#include <optional>
#include <vector>

#include "coll/core/block_bundle.hpp"
#include "coll/core/patterns.hpp"
#include "coll/core/scratch_buffer.hpp"
#include "coll/core/tree_node.hpp"

namespace weir::coll {

namespace {

/// An alltoall relays each block up to log n times, so its limit is lower.
constexpr Count max_bruck_bytes = 256;
/// Where lengths differ, blocks up to this length are relayed however many there are.
constexpr Count always_bundled_bytes = 32;

/// Which blocks are relayed. Every rank has room for `slots()` of them, so they go in rounds of that many.
struct BundleLimit {
    /// `blocks` is how many a rank would hold if there were just one round.
    BundleLimit(Count stated, Count blocks, Count max_bytes)
        : irregular(stated == lengths_differ),
          longest(irregular
                      ? std::clamp(segment_bytes / blocks - BlockBundle::header_bytes, always_bundled_bytes, max_bytes)
                      : stated) {}

    [[nodiscard]] bool accepts(const Buffer& block) const { return block.bytes() > 0 && block.bytes() <= longest; }
    [[nodiscard]] Count bytes_for(Count blocks) const { return blocks * (longest + BlockBundle::header_bytes); }
    [[nodiscard]] Count slots() const { return segment_bytes / bytes_for(1); }

    bool irregular;
    Count longest;
};

/// A rank's place in a tree over the ranks that have blocks: binomial over the leaders, with each host's other ranks
/// below its leader. A root that is no leader, or is in the other group, sits above it all.
class HostTreeNode {
public:
    HostTreeNode(const CollContext& ctx, int root)
        : hierarchy_(ctx.team().hierarchy()), own_(ctx.location()), root_(ctx.inter() ? 0 : root) {
        const int top_host = hierarchy_.locate(root_).host;
        const int top = hierarchy_.leader_of(top_host);
        if (root == inter_root) {
            only_child_ = remote_leader;
        } else if (ctx.rank() == root_ && !own_.is_leader()) {
            only_child_ = top;
        } else if (!own_.is_leader()) {
            parent = hierarchy_.leader_of(own_.host);
        } else {
            hosts_.emplace(own_.host, hierarchy_.hosts(), top_host, binomial);
            if (hosts_->has_parent()) {
                parent = hierarchy_.leader_of(hosts_->parent());
            } else if (ctx.inter() || top != root) {
                parent = ctx.partner(root);
            }
        }
    }

    [[nodiscard]] int branches() const {
        if (!hosts_) return only_child_ ? 1 : 0;
        return hosts_->children() + hierarchy_.ranks_on(own_.host) - 1;
    }

    /// Empty for the root's seat among its leader's branches.
    [[nodiscard]] std::optional<PeerRank> child(int branch) const {
        if (!hosts_) return only_child_;
        if (branch < hosts_->children()) return hierarchy_.leader_of(hosts_->child(branch));
        const int rank = hierarchy_.rank_at({own_.host, branch - hosts_->children() + 1});
        return rank != root_ ? std::optional<PeerRank>(rank) : std::nullopt;
    }

    /// `branches()` if the rank is on none of them.
    [[nodiscard]] int branch_of(int rank) const {
        if (!hosts_) return 0;
        const RankLocation location = hierarchy_.locate(rank);
        const bool below = location.host == own_.host && !location.is_leader();
        const int branch = below ? hosts_->children() + location.index - 1 : hosts_->child_toward(location.host);
        return branch >= 0 ? branch : branches();
    }

    /// Empty at the root.
    std::optional<PeerRank> parent;

private:
    const Hierarchy& hierarchy_;
    RankLocation own_;
    int root_;
    std::optional<PeerRank> only_child_;
    /// Only on a leader.
    std::optional<TreeNode> hosts_;
};

/// How many ranks have a block in a gather or a scatter.
int ranks_with_blocks(const CollContext& ctx, int root) { return root == inter_root ? ctx.partners() : ctx.size(); }

/// The rounds of an alltoall. In each, `senders` ranks of every host send to all ranks at `distances` distances round
/// the ring of hosts. At every step a leader then holds the parcels of one pair of hosts for each of those distances.
struct BruckRounds {
    BruckRounds(const Hierarchy& hierarchy, Count stated)
        : hosts(hierarchy.hosts()),
          host_size(hierarchy.max_host_size()),
          limit(stated, hosts * host_size * host_size, max_bruck_bytes),
          senders(std::clamp<Count>(limit.slots() / host_size, 1, host_size)),
          distances(std::clamp<Count>(limit.slots() / (senders * host_size), 1, hosts)) {}

    [[nodiscard]] bool few() const {
        constexpr Count max_rounds = 16;
        return (host_size + senders - 1) / senders * ((hosts + distances - 1) / distances) <= max_rounds;
    }
    [[nodiscard]] Count capacity() const { return limit.bytes_for(senders * host_size * distances); }

    Count hosts;
    Count host_size;
    BundleLimit limit;
    Count senders;
    Count distances;
};

/// Brings every rank's parcels to their addressees, none of whom is `end_distance` hosts ahead or more. Leaders collect
/// their hosts' parcels, pass them on by each power of two in their distances (Bruck's algorithm), and hand them out.
Coroutine bruck_round(CollContext& ctx, const Hierarchy& hierarchy, BlockBundle& held, BlockBundle& sorted,
                      Count end_distance) {
    const RankLocation own = hierarchy.locate(ctx.rank());
    if (!own.is_leader()) {
        co_await send(ctx, hierarchy.leader_of(own.host), held.contents());
        held.clear();
        co_await held.receive(ctx, hierarchy.leader_of(own.host));
        co_return;
    }
    const int host_size = hierarchy.ranks_on(own.host);
    const Count hosts = hierarchy.hosts();
    for (int index = 1; index < host_size; ++index) co_await held.receive(ctx, hierarchy.rank_at({own.host, index}));
    for (Count step = 1; step < end_distance; step *= 2) {
        sorted.sort_from(held, 2, [&](const BundledBlock& item) {
            return ((hierarchy.locate(item.to).host - own.host + hosts) % hosts & step) != 0 ? 1 : 0;
        });
        ctx.post_send(hierarchy.leader_of(static_cast<int>((own.host + step) % hosts)), sorted.bucket(1));
        held.append(sorted.bucket(0));
        co_await held.receive(ctx, hierarchy.leader_of(static_cast<int>((own.host - step + hosts) % hosts)));
        co_await ctx.wait_all();
    }
    if (host_size == 1) co_return;
    sorted.sort_from(held, host_size, [&](const BundledBlock& item) {
        return std::min(hierarchy.locate(item.to).index, host_size - 1);
    });
    for (int index = 1; index < host_size; ++index) {
        co_await ctx.wait_send_slot();
        ctx.post_send(hierarchy.rank_at({own.host, index}), sorted.bucket(index));
    }
    held.append(sorted.bucket(0));
    co_await ctx.wait_all();
}

}  // namespace

bool use_gather_tree(const CollContext& ctx, int root, Count longest) {
    const int ranks = ranks_with_blocks(ctx, root);
    if (ranks <= 2 || root == inter_proc_null || !ctx.either_multi_host()) return false;
    if (longest == lengths_differ) return ranks > few_ranks_irregular;
    return longest > 0 && longest <= max_bundled_bytes && (ranks > few_ranks || (!ctx.inter() && ctx.two_level()));
}

Coroutine gather_tree(CollContext& ctx, Buffer mine, Blocks all, int root, Count longest) {
    const HostTreeNode tree(ctx, root);
    const int rank = ctx.rank();
    const int ranks = ranks_with_blocks(ctx, root);
    const BundleLimit limit(longest, ranks, max_bundled_bytes);
    const Count capacity = limit.bytes_for(std::min<Count>(limit.slots(), ranks));
    ScratchBuffer scratch(1, capacity);
    co_await scratch.acquire(ctx);
    BlockBundle held(scratch[0], capacity, ranks);
    std::vector<bool> arrived(tree.parent ? 0 : ranks);
    if (!tree.parent && !ctx.inter()) ctx.copy(mine, all[root]);

    for (Count first = 0; first < ranks; first += limit.slots()) {
        const bool own_round = first <= rank && rank < first + limit.slots();
        if (tree.parent && own_round && limit.accepts(mine)) held.add({rank, rank, mine});
        for (int branch = tree.branches() - 1; branch >= 0; --branch) {
            const std::optional<PeerRank> child = tree.child(branch);
            if (child) co_await held.receive(ctx, *child);
        }
        if (tree.parent) {
            co_await send(ctx, *tree.parent, held.contents());
        } else {
            held.for_each([&](const BundledBlock& item) {
                ctx.copy_block(item.from, item.block, all[item.from]);
                arrived[item.from] = true;
            });
        }
        held.clear();
    }
    if (!limit.irregular) co_return;
    if (!tree.parent) {
        co_await exchange_blocks(ctx, {}, MessageSchedule::from_all(ctx, all).except(arrived));
    } else if (mine.bytes() > limit.longest) {
        co_await send(ctx, ctx.partner(root), mine);
    }
}

Coroutine scatter_tree(CollContext& ctx, Blocks all, Buffer mine, int root, Count longest) {
    const HostTreeNode tree(ctx, root);
    const int ranks = ranks_with_blocks(ctx, root);
    const BundleLimit limit(longest, ranks, max_bundled_bytes);
    const Count capacity = limit.bytes_for(std::min<Count>(limit.slots(), ranks));
    ScratchBuffer scratch(2, capacity);
    co_await scratch.acquire(ctx);
    BlockBundle held(scratch[0], capacity, ranks);
    BlockBundle sorted(scratch[1], capacity, ranks);
    std::vector<bool> sent(tree.parent ? 0 : ranks);
    bool arrived = false;
    if (!tree.parent && !ctx.inter()) ctx.copy(all[root], mine);

    for (Count first = 0; first < ranks; first += limit.slots()) {
        if (tree.parent) co_await held.receive(ctx, *tree.parent);
        const Count end = tree.parent ? first : std::min<Count>(first + limit.slots(), ranks);
        for (auto to = static_cast<int>(first); to < end; ++to) {
            sent[to] = to != root && limit.accepts(all[to]);
            if (sent[to]) held.add({to, to, all[to]});
        }
        sorted.sort_from(held, tree.branches() + 1, [&](const BundledBlock& item) { return tree.branch_of(item.to); });
        for (int branch = 0; branch < tree.branches(); ++branch) {
            co_await ctx.wait_send_slot();
            if (const std::optional<PeerRank> child = tree.child(branch)) ctx.post_send(*child, sorted.bucket(branch));
        }
        held.append(sorted.bucket(tree.branches()));
        held.for_each([&](const BundledBlock& item) {
            ctx.copy_block(root, item.block, mine);
            arrived = true;
        });
        held.clear();
        co_await ctx.wait_all();
    }
    if (!limit.irregular) co_return;
    if (!tree.parent) {
        co_await exchange_blocks(ctx, MessageSchedule::to_all(ctx, all).except(sent), {});
    } else if (!arrived && mine.bytes() > 0) {
        co_await ctx.receive_up_to(ctx.partner(root), mine);
    }
}

bool use_bruck(const CollContext& ctx, Count longest) {
    const int ranks = ctx.size();
    if (ranks <= 2 || ctx.inter() || !ctx.multi_host()) return false;
    if (longest == lengths_differ) return ranks > few_ranks_irregular && BruckRounds(Hierarchy(ranks), longest).few();
    return longest > 0 && longest <= max_bruck_bytes && (ranks > few_ranks || ctx.two_level());
}

Coroutine alltoall_bruck(CollContext& ctx, Blocks outgoing, Blocks incoming, Count longest) {
    const int rank = ctx.rank();
    const int ranks = ctx.size();
    // Where a leader would be too busy, every rank relays as though it had a host to itself.
    const Hierarchy flat(ranks);
    const Hierarchy& hierarchy = BruckRounds(ctx.team().hierarchy(), longest).few() ? ctx.team().hierarchy() : flat;
    const RankLocation own = hierarchy.locate(rank);
    const BruckRounds rounds(hierarchy, longest);
    ScratchBuffer scratch(2, rounds.capacity());
    co_await scratch.acquire(ctx);
    BlockBundle held(scratch[0], rounds.capacity(), ranks);
    BlockBundle sorted(scratch[1], rounds.capacity(), ranks);
    std::vector<bool> sent(ranks);
    std::vector<bool> arrived(ranks);
    ctx.copy(outgoing[rank], incoming[rank]);

    const auto add_blocks_for = [&](int host) {
        for (int index = 0; index < hierarchy.ranks_on(host); ++index) {
            const int to = hierarchy.rank_at({host, index});
            sent[to] = to != rank && rounds.limit.accepts(outgoing[to]);
            if (sent[to]) held.add({rank, to, outgoing[to]});
        }
    };
    for (Count nearest = 0; nearest < rounds.hosts; nearest += rounds.distances) {
        const Count end_distance = std::min(nearest + rounds.distances, rounds.hosts);
        for (Count first_sender = 0; first_sender < rounds.host_size; first_sender += rounds.senders) {
            const bool sends = first_sender <= own.index && own.index < first_sender + rounds.senders;
            for (Count distance = nearest; sends && distance < end_distance; ++distance) {
                add_blocks_for(static_cast<int>((own.host + distance) % rounds.hosts));
            }
            co_await bruck_round(ctx, hierarchy, held, sorted, end_distance);
            held.for_each([&](const BundledBlock& item) {
                ctx.copy_block(item.from, item.block, incoming[item.from]);
                arrived[item.from] = true;
            });
            held.clear();
        }
    }
    if (!rounds.limit.irregular) co_return;
    co_await exchange_blocks(ctx, MessageSchedule::to_all(ctx, outgoing).except(sent),
                             MessageSchedule::from_all(ctx, incoming).except(arrived));
}

}  // namespace weir::coll
