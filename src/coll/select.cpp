// Chooses the algorithm of every collective; algorithms.hpp lists them. A choice depends only on arguments and facts
// that all ranks share. Ranks may choose differently only among algorithms that exchange the same messages.

#include "coll/algorithms.hpp"
#include "coll/allreduce/allreduce_composed.hpp"
#include "coll/alltoall/alltoall_bruck.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {
namespace {

// ---- The tuning table. core/scratch_buffer.hpp has two more: segment_bytes (64 KiB) and max_scratch_bytes (192 KiB).

/// Broadcasts and barriers use k-ary trees, whose k is the *arity*. Reduce uses k-nomial trees, whose k is the *radix*.
/// On an oversubscribed host each dependent step costs a round of context switches, so trees are flat.
constexpr int flat_arity = 256;
constexpr int flat_radix = 256;
/// The trees for short messages, when each rank has a core.
constexpr int short_arity = 4;
constexpr int short_radix = 4;
/// Between hosts, a rank that talks to each of this many ranks needs no more connections than a tree would.
constexpr int few_ranks = 4;
/// On an oversubscribed host and up to these limits, all-to-all messages cost less than a round through rank 0.
constexpr int max_all_pairs_ranks = 8;
constexpr Count max_all_pairs_bytes = 8 * kib;
/// Recursive doubling is slow if a rank sends to more than this many in one step, as on 17 = 16 + 1 or 67 = 64 + 3.
constexpr Count max_doubling_targets = 8;
/// The host has room for few shm exchanges, so a team asks for one only after this many calls that could use it.
constexpr std::uint32_t min_calls_for_shm = 4;

/// From this length, writing a broadcast into the block pool once costs less than a message to each rank.
constexpr Count min_bcast_shm_bytes = 8 * kib;
/// Longer broadcasts go in segments of this length, so that the levels of the tree work at the same time.
constexpr Count pipeline_segment_bytes = 32 * kib;
/// In a chain each rank sends each byte only once, but a chain takes a step per rank to fill. Shorter pipelines branch.
constexpr Count min_chain_segments_per_rank = 2;
constexpr int pipeline_arity = 2;

/// The longest blocks that travel in bundles. Bruck forwards a block up to log n times, so its limit is lower.
constexpr Count max_gather_bundled_bytes = 2 * kib;
constexpr Count max_bruck_bundled_bytes = 256;
/// Irregular blocks are bundled if they fit one round, and up to this length however many rounds they take.
constexpr Count always_bundled_bytes = 32;
/// Bundling irregular blocks costs a few steps even if no block is short, which pays only on more ranks than this.
constexpr int max_direct_irregular_ranks = 16;
/// The rounds of Bruck's algorithm run one after another, so with more than this the leaders are a bottleneck.
constexpr Count max_bruck_rounds = 16;

/// On one host and below either limit, the message count dominates an allgather's time, so blocks travel together.
constexpr Count max_short_allgather_bytes = segment_bytes;
constexpr Count max_short_allgather_block_bytes = kib;
/// Where recursive doubling does not apply, up to this many ranks still exchange short blocks directly.
constexpr int max_direct_allgather_ranks = 16;

/// Few children keep connections few between hosts, and keep long vectors from piling up in one rank's inbox.
constexpr int narrow_radix = 2;
constexpr Count max_flat_reduce_bytes = segment_bytes;
/// A vector up to this length fits the scratch that one rank may take to hold the whole result.
constexpr Count max_short_vector_bytes = 32 * kib;
/// From this length, a rank's share of a vector pays for a message to every other rank.
constexpr Count min_direct_share_bytes = 4 * kib;
/// Between hosts, shares up to this length are not worth a connection to every other rank.
constexpr Count max_short_share_bytes = 256;
/// On one host, more ranks than this scatter a short vector through rank 0, which takes fewer messages.
constexpr int max_direct_reduce_scatter_ranks = 8;
/// Between hosts, Rabenseifner's algorithm takes vectors from this length whose shares are too short to send directly.
constexpr Count min_rabenseifner_bytes = 16 * kib;
/// Between hosts, larger teams use Rabenseifner's algorithm even for long shares, to avoid connecting all pairs.
constexpr int max_direct_allreduce_ranks = 64;
/// A round of a hierarchical reduction: enough for the leaders of 32 hosts to use the direct reduce-scatter.
constexpr Count hierarchical_round_bytes = 128 * kib;
/// In the shm exchange one rank does a round's arithmetic while the others wait, so longer vectors go by messages.
constexpr Count max_allreduce_shm_rounds = 4;
/// Two ranks each reduce half of a longer vector, which reads the input only once.
constexpr Count max_swap_bytes = segment_bytes;
/// The rounds of a two-rank allreduce: short, so that a reduced half stays in cache until it is sent back.
constexpr Count halves_round_bytes = 512 * kib;
/// On a network, having fewer messages matters more than the cache.
constexpr Count halves_network_bytes = 2048 * kib;

// ---- Conditions and parameters that the choices share.

bool use_all_pairs(const CollContext& ctx, Count bytes) {
    return ctx.oversubscribed() && ctx.size() <= max_all_pairs_ranks && bytes * ctx.size() <= max_all_pairs_bytes;
}

bool use_recursive_doubling(const CollContext& ctx) {
    if (ctx.oversubscribed()) return false;
    for (Count width = 2 * max_doubling_targets; width < ctx.size(); width *= 2) {
        const Count upper_size = ctx.size() % (2 * width) - width;
        if (upper_size > 0 && upper_size * max_doubling_targets < width) return false;
    }
    return true;
}

/// The team's shm exchange, or null. A team that found no room asks again after twice as many calls. Lengths play no
/// part here, so that the ranks stay in step after a call in which their lengths did not match.
ShmExchange* shm_exchange_of(CollContext& ctx) {
    if (ctx.size() <= 2 || !ctx.oversubscribed() || !ctx.is_blocking() || !ctx.whole_intracomm()) return nullptr;
    Team& team = ctx.team();
    if (team.shm_exchange == nullptr) {
        const std::uint32_t calls = ++team.calls_without_shm;
        if (calls >= min_calls_for_shm && std::has_single_bit(calls)) create_shm_exchange(ctx);
    }
    return team.shm_exchange.get();
}

bool use_flat_tree(const CollContext& ctx) { return ctx.size() <= 2 || ctx.oversubscribed(); }

int tree_arity(const CollContext& ctx, Count bytes) {
    if (use_flat_tree(ctx)) return flat_arity;
    if (bytes <= pipeline_segment_bytes) return ctx.multi_host() && ctx.size() > few_ranks ? binomial : short_arity;
    return bytes / pipeline_segment_bytes >= min_chain_segments_per_rank * ctx.size() ? chain : pipeline_arity;
}

int reduce_radix(const CollContext& ctx, Count bytes) {
    if (ctx.oversubscribed() && bytes > max_flat_reduce_bytes) return narrow_radix;
    if (ctx.size() <= few_ranks) return short_radix;
    if (ctx.multi_host()) return narrow_radix;
    return ctx.oversubscribed() ? flat_radix : short_radix;
}

/// `blocks` is how many blocks a rank would hold if there were only one round.
BundleLimit bundle_limit(Count longest, Count blocks, Count max_bytes) {
    if (longest != lengths_differ) return {false, longest};
    return {true, std::clamp(segment_bytes / blocks - BlockBundle::header_bytes, always_bundled_bytes, max_bytes)};
}

bool use_bundle_tree(const CollContext& ctx, int root, Count longest) {
    const int ranks = ranks_with_blocks(ctx, root);
    if (ranks <= 2 || root == inter_proc_null || !ctx.either_multi_host()) return false;
    if (longest == lengths_differ) return ranks > max_direct_irregular_ranks;
    return longest > 0 && longest <= max_gather_bundled_bytes &&
           (ranks > few_ranks || (!ctx.inter() && ctx.two_level()));
}

BruckRounds bruck_rounds(Count hosts, Count host_size, Count longest) {
    return {hosts, host_size, bundle_limit(longest, hosts * host_size * host_size, max_bruck_bundled_bytes)};
}

bool use_bruck(const CollContext& ctx, Count longest) {
    const int ranks = ctx.size();
    if (ranks <= 2 || ctx.inter() || !ctx.multi_host()) return false;
    if (longest > 0) return longest <= max_bruck_bundled_bytes && (ranks > few_ranks || ctx.two_level());
    return longest == lengths_differ && ranks > max_direct_irregular_ranks &&
           bruck_rounds(ranks, 1, longest).count() <= max_bruck_rounds;
}

/// A host's ranks need not be adjacent, so the operation must commute.
bool use_hierarchical(const CollContext& ctx, const Reduction& reduction) {
    return ctx.size() > 2 && ctx.two_level() && reduction.operation->commutative();
}

/// On an oversubscribed host only the total work of all ranks counts, and a tree does less than a reduce-scatter.
bool use_reduce_scatter(const CollContext& ctx, const Buffer& input) {
    return !ctx.oversubscribed() && input.bytes() >= min_direct_share_bytes * ctx.size() && input.count >= ctx.size();
}

bool use_rabenseifner(const CollContext& ctx, const Buffer& input) {
    return ctx.multi_host() && input.dense() && input.bytes() >= min_rabenseifner_bytes && input.count >= ctx.size() &&
           (ctx.size() > max_direct_allreduce_ranks || !use_reduce_scatter(ctx, input));
}

/// A single element cannot be cut, so it counts as short at any length.
bool is_short(const Buffer& vector) { return vector.bytes() <= max_short_vector_bytes || vector.count == 1; }

/// Whether the order of combination cannot show in the result.
bool is_exact(const Reduction& reduction) {
    using datatype::Family;
    const datatype::NamedType* type = reduction.operand_type().shape().basic_type;
    return reduction.operation->builtin() && type != nullptr &&
           (type->family == Family::integer || type->family == Family::logical || type->family == Family::byte);
}

/// Where a block is too long to bundle, the gather must treat the blocks as irregular.
Count longest_to_gather(const CollContext& ctx, const Blocks& all) {
    const Count longest = all.longest(ctx.size());
    return longest <= max_gather_bundled_bytes ? longest : lengths_differ;
}

// ---- Branches of the longer choices.

Coroutine allgather_one_host(CollContext& ctx, const Buffer& mine, const Blocks& all, Count bytes) {
    const int size = ctx.size();
    if (use_all_pairs(ctx, bytes / size)) return allgather_direct(ctx, mine, all);
    if (bytes <= max_short_allgather_bytes || (!all.listed() && bytes <= size * max_short_allgather_block_bytes)) {
        if (!all.listed() && use_recursive_doubling(ctx)) return allgather_recursive_doubling(ctx, mine, all);
        if (ctx.oversubscribed() || size > max_direct_allgather_ranks) {
            return allgather_gather_bcast(ctx, mine, all, longest_to_gather(ctx, all));
        }
    }
    return allgather_direct(ctx, mine, all);
}

Coroutine allgather_multi_host(CollContext& ctx, const Buffer& mine, const Blocks& all, Count bytes) {
    if (!ctx.two_level() && ctx.size() <= few_ranks) return allgather_direct(ctx, mine, all);
    if (bytes > ctx.size() * max_gather_bundled_bytes) return allgather_ring(ctx, mine, all);
    if (!ctx.two_level() && !all.listed() && use_recursive_doubling(ctx)) {
        return allgather_recursive_doubling(ctx, mine, all);
    }
    return allgather_gather_bcast(ctx, mine, all, longest_to_gather(ctx, all));
}

Coroutine allreduce_two_ranks(CollContext& ctx, const Reduction& reduction) {
    const Buffer& input = reduction.input;
    const PackedOp combine(ctx, reduction);
    if (!combine.runs_on_arrival() || !input.dense()) return allreduce_recursive_doubling(ctx, reduction);
    if (input.bytes() > max_swap_bytes) {
        return allreduce_two_ranks_halves(ctx, reduction, ctx.multi_host() ? halves_network_bytes : halves_round_bytes);
    }
    // Both remaining algorithms send one message each way, so the ranks need not agree on working in place.
    if (input.base == reduction.output) return allreduce_recursive_doubling(ctx, reduction);
    return allreduce_two_ranks_swap(ctx, combine, input, reduction.result());
}

Coroutine reduce_scatter_multi_host(CollContext& ctx, const Reduction& reduction, const Blocks& shares) {
    if (use_hierarchical(ctx, reduction)) {
        const Count max_count = hierarchical_round_bytes / reduction.input.type->size() / ctx.size();
        return max_count > 0 ? reduce_scatter_hierarchical(ctx, reduction, shares, max_count)
                             : reduce_scatter_by_allreduce(ctx, reduction, shares);
    }
    const bool short_shares =
        is_short(reduction.input) || reduction.input.bytes() <= ctx.size() * max_short_share_bytes;
    return ctx.size() > few_ranks && short_shares ? reduce_scatter_by_allreduce(ctx, reduction, shares)
                                                  : reduce_scatter_direct(ctx, reduction, shares);
}

}  // namespace

// ---- Phases that the algorithms use.

Coroutine fan_in(CollContext& ctx) {
    return ctx.two_level() ? fan_in_hierarchical(ctx) : fan_in_tree(ctx, tree_arity(ctx, 0));
}

Coroutine fan_out(CollContext& ctx, Buffer data, int root, Count whole_bytes) {
    if (ctx.size() == 2) return ctx.rank() == root ? send(ctx, 1 - root, data) : end_with(ctx.receive(root, data));
    if (ctx.size() > 2 && ctx.two_level()) return fan_out_hierarchical(ctx, data, root, whole_bytes);
    return fan_out_tree(ctx, data, root, tree_arity(ctx, whole_bytes));
}

Coroutine bcast_intra(CollContext& ctx, Buffer data, int root) {
    if (ctx.size() == 1 || data.bytes() == 0) return {};
    if (data.bytes() <= pipeline_segment_bytes || use_flat_tree(ctx)) return fan_out(ctx, data, root, data.bytes());
    return bcast_pipeline(ctx, data, root, 0, data.bytes(), pipeline_segment_bytes);
}

Coroutine reduce_intra(CollContext& ctx, const Reduction& reduction, const Buffer& result, int root) {
    if (use_hierarchical(ctx, reduction))
        return reduce_hierarchical(ctx, reduction, result, root, hierarchical_round_bytes);
    return reduce_knomial(ctx, reduction, result, root, reduce_radix(ctx, reduction.input.bytes()));
}

// ---- The collectives.

Coroutine barrier(CollContext& ctx) {
    if (ctx.inter()) return barrier_tree(ctx);
    if (ctx.size() == 2 && ctx.is_blocking()) {
        ctx.sendrecv_blocking(1 - ctx.rank(), no_data(), no_data());
        return {};
    }
    if (ShmExchange* shm = shm_exchange_of(ctx)) return barrier_shm(*shm);
    if (use_all_pairs(ctx, 0)) return barrier_direct(ctx);
    if (ctx.size() > 2 && ctx.oversubscribed()) return barrier_tree(ctx);
    if (ctx.size() > 2 && ctx.two_level()) return barrier_hierarchical(ctx);
    return barrier_dissemination(ctx);
}

Coroutine bcast(CollContext& ctx, Buffer data, int root) {
    if (data.bytes() >= min_bcast_shm_bytes && ctx.size() > 2 && ctx.whole_intracomm() && ctx.oversubscribed() &&
        ctx.engine().block_pool().lock()->block_bytes() > 0) {
        return bcast_shm(ctx, data, root, pipeline_segment_bytes);
    }
    if (!ctx.inter()) return bcast_intra(ctx, data, root);
    if (root == inter_proc_null || data.bytes() == 0) return {};
    return root == inter_root ? send(ctx, remote_rank_0, data) : bcast_inter(ctx, data, root);
}

Coroutine gather(CollContext& ctx, Buffer mine, Blocks all, int root, Count longest) {
    if (!use_bundle_tree(ctx, root, longest)) return gather_direct(ctx, mine, all, root);
    return gather_tree(ctx, mine, all, root,
                       bundle_limit(longest, ranks_with_blocks(ctx, root), max_gather_bundled_bytes));
}

Coroutine scatter(CollContext& ctx, Blocks all, Buffer mine, int root, Count longest) {
    if (!use_bundle_tree(ctx, root, longest)) return scatter_direct(ctx, all, mine, root);
    return scatter_tree(ctx, all, mine, root,
                        bundle_limit(longest, ranks_with_blocks(ctx, root), max_gather_bundled_bytes));
}

Coroutine allgather(CollContext& ctx, Buffer mine, Blocks all) {
    if (ctx.inter()) {
        const bool many = std::max(ctx.size(), ctx.partner_count()) > few_ranks && ctx.either_multi_host();
        return many ? allgather_inter(ctx, mine, all) : allgather_direct(ctx, mine, all);
    }
    if (ctx.size() <= 2) return allgather_direct(ctx, mine, all);
    if (ShmExchange* shm = shm_exchange_of(ctx)) return allgather_shm(ctx, *shm, mine, all);
    const Count bytes = all.bytes(ctx.size());
    if (bytes == 0) return {};
    return ctx.multi_host() ? allgather_multi_host(ctx, mine, all, bytes) : allgather_one_host(ctx, mine, all, bytes);
}

Coroutine alltoall(CollContext& ctx, Blocks outgoing, Blocks incoming) {
    const Count longest = outgoing.uniform() ? outgoing.longest(ctx.partner_count()) : lengths_differ;
    // All blocks must fit one round of the shm exchange: more rounds would cost more context switches than messages do.
    ShmExchange* shm = shm_exchange_of(ctx);
    if (shm != nullptr && longest > 0 && longest <= shm->max_piece(Count{ctx.size()} * ctx.size())) {
        return alltoall_shm(ctx, *shm, outgoing, incoming);
    }
    if (!use_bruck(ctx, longest)) return alltoall_direct(ctx, outgoing, incoming);
    const Hierarchy& hierarchy = ctx.team().hierarchy();
    BruckRounds rounds = bruck_rounds(hierarchy.hosts(), hierarchy.max_host_size(), longest);
    // Where the leaders would be too busy, every rank forwards for itself.
    if (rounds.count() > max_bruck_rounds) rounds = bruck_rounds(ctx.size(), 1, longest);
    return alltoall_bruck(ctx, outgoing, incoming, rounds);
}

Coroutine alltoall_in_place(CollContext& ctx, Blocks blocks) {
    const bool fits = !blocks.listed() && blocks.bytes(ctx.size()) <= max_scratch_bytes;
    return fits ? alltoall_in_place_copy(ctx, blocks) : alltoall_in_place_pairwise(ctx, blocks);
}

Coroutine reduce(CollContext& ctx, Reduction reduction, int root) {
    if (root == inter_proc_null || reduction.input.bytes() == 0) return {};
    if (root == inter_root) return reduce_inter_root(ctx, reduction.result());
    if (ctx.inter()) return reduce_inter(ctx, reduction, root);
    if (ctx.size() > 2 && !use_hierarchical(ctx, reduction)) {
        if (use_reduce_scatter(ctx, reduction.input)) return reduce_by_reduce_scatter(ctx, reduction, root);
        if (root != 0 && ctx.size() > few_ranks && ctx.multi_host() && is_short(reduction.input)) {
            return reduce_via_rank_0(ctx, reduction, root);
        }
    }
    return reduce_intra(ctx, reduction, reduction.result(), root);
}

/// Each algorithm is in allreduce/, in the file of its name or else in allreduce_composed.hpp. `allreduce_shm` is in
/// shm/shm_collectives.cpp.
Coroutine allreduce(CollContext& ctx, Reduction reduction) {
    const Buffer& input = reduction.input;
    if (input.bytes() == 0) return {};
    if (ctx.inter()) return allreduce_inter(ctx, reduction);
    if (ctx.size() == 2) return allreduce_two_ranks(ctx, reduction);
    if (ctx.size() == 1) {
        ctx.copy(input, reduction.result());
        return {};
    }
    ShmExchange* shm = shm_exchange_of(ctx);
    if (shm != nullptr && reduction.operation->builtin() &&
        input.bytes() <= max_allreduce_shm_rounds * shm->vector_piece(input)) {
        return allreduce_shm(ctx, *shm, reduction);
    }
    if (use_hierarchical(ctx, reduction)) return allreduce_hierarchical(ctx, reduction);
    if (use_rabenseifner(ctx, input)) return allreduce_rabenseifner(ctx, reduction);
    if (use_reduce_scatter(ctx, input)) return allreduce_reduce_scatter_allgather(ctx, reduction);
    if (use_all_pairs(ctx, input.bytes())) return allreduce_all_pairs(ctx, reduction);
    if (use_recursive_doubling(ctx)) return allreduce_recursive_doubling(ctx, reduction);
    return allreduce_reduce_bcast(ctx, reduction);
}

Coroutine reduce_scatter(CollContext& ctx, Reduction reduction, Blocks shares) {
    if (reduction.input.bytes() == 0) return {};
    if (ctx.inter()) return reduce_scatter_via_rank_0(ctx, reduction, shares);
    if (ctx.size() <= 2) return reduce_scatter_direct(ctx, reduction, shares);
    ShmExchange* shm = shm_exchange_of(ctx);
    if (shm != nullptr && reduction.operation->builtin() && shm->vector_piece(reduction.input) > 0) {
        return reduce_scatter_shm(ctx, *shm, reduction, shares);
    }
    if (ctx.multi_host()) return reduce_scatter_multi_host(ctx, reduction, shares);
    const bool many = ctx.oversubscribed() || ctx.size() > max_direct_reduce_scatter_ranks;
    return many && is_short(reduction.input) ? reduce_scatter_via_rank_0(ctx, reduction, shares)
                                             : reduce_scatter_direct(ctx, reduction, shares);
}

Coroutine scan(CollContext& ctx, Reduction reduction) {
    if (reduction.input.bytes() == 0) return {};
    if (use_hierarchical(ctx, reduction) && !is_exact(reduction)) return scan_last_rank_by_reduce(ctx, reduction);
    const bool on_arrival = reduction.input.dense() && PackedOp(ctx, reduction).runs_on_arrival();
    // Sklansky's scan takes log n steps where a chain takes n, at the price of n/2 * log n messages.
    if (on_arrival && (ctx.oversubscribed() || ctx.size() <= few_ranks)) return scan_sklansky(ctx, reduction);
    return scan_recursive_doubling(ctx, reduction, true, ctx.size());
}

Coroutine exscan(CollContext& ctx, Reduction reduction) {
    return reduction.input.bytes() == 0 ? Coroutine() : scan_recursive_doubling(ctx, reduction, false, ctx.size());
}

Coroutine neighbor_exchange(CollContext& ctx, Blocks outgoing, Blocks incoming) {
    const Neighborhood& neighborhood = *ctx.team().neighborhood;
    return exchange_blocks(ctx, {neighborhood.outgoing, outgoing}, {neighborhood.incoming, incoming});
}

}  // namespace weir::coll
