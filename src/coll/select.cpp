// Which algorithm runs for each collective that combines data, but for scans.

#include "coll/allreduce/allreduce_rabenseifner.hpp"
#include "coll/collectives.hpp"
#include "coll/core/patterns.hpp"
#include "coll/reduce/reduce_algorithms.hpp"
#include "coll/reduce/reduce_hierarchical.hpp"
#include "coll/shm/shm_collectives.hpp"

namespace weir::coll {

namespace {

Coroutine copy_input(CollContext& ctx, const Reduction& reduction) {
    ctx.copy(reduction.input, reduction.result());
    return {};
}

/// Whether each rank's share is long enough to pay for a message to every other rank. Where the ranks take turns on the
/// cores, only the sum of their work counts, and a tree has less.
bool use_reduce_scatter(const CollContext& ctx, const Buffer& input) {
    constexpr Count min_share_bytes = 4 * kib;
    return !ctx.oversubscribed() && input.bytes() >= min_share_bytes * ctx.size() && input.count >= ctx.size();
}

/// Between hosts, halving serves the vectors that are too short to share, and spares large teams the connections.
bool use_rabenseifner(const CollContext& ctx, const Buffer& input) {
    constexpr Count min_bytes = 16 * kib;
    constexpr int max_direct_ranks = 64;
    if (!ctx.multi_host() || !input.dense() || input.bytes() < min_bytes || input.count < ctx.size()) return false;
    return ctx.size() > max_direct_ranks || !use_reduce_scatter(ctx, input);
}

Coroutine reduce_scatter_multi_host(CollContext& ctx, Reduction reduction, Blocks shares) {
    constexpr Count short_share_bytes = 256;
    if (use_hierarchical(ctx, reduction)) return reduce_scatter_hierarchical(ctx, reduction, shares);
    const bool short_shares =
        fits_one_segment(reduction.input) || reduction.input.bytes() <= ctx.size() * short_share_bytes;
    return ctx.size() > few_ranks && short_shares ? reduce_scatter_allreduce(ctx, reduction, shares)
                                                  : reduce_scatter_direct(ctx, reduction, shares);
}

}  // namespace

Coroutine reduce(CollContext& ctx, Reduction reduction, int root) {
    if (root == inter_proc_null || reduction.input.bytes() == 0) return {};
    if (root == inter_root) return reduce_inter_root(ctx, reduction.result());
    if (ctx.inter()) return reduce_inter(ctx, reduction, root);
    if (use_hierarchical(ctx, reduction)) return reduce_hierarchical(ctx, reduction, reduction.result(), root);
    if (ctx.size() > 2 && use_reduce_scatter(ctx, reduction.input)) {
        return reduce_scatter_gather(ctx, reduction, root);
    }
    if (root != 0 && ctx.size() > few_ranks && ctx.multi_host() && fits_one_segment(reduction.input)) {
        return reduce_via_rank_0(ctx, reduction, root);
    }
    return reduce_knomial(ctx, reduction, reduction.result(), root);
}

Coroutine allreduce(CollContext& ctx, Reduction reduction) {
    if (reduction.input.bytes() == 0) return {};
    if (ctx.inter()) return reduce_inter(ctx, reduction, all_ranks);
    if (ctx.size() == 2) return allreduce_pair(ctx, reduction);
    if (ctx.size() == 1) return copy_input(ctx, reduction);
    if (try_allreduce_shm(ctx, reduction)) return {};
    if (use_hierarchical(ctx, reduction)) return allreduce_hierarchical(ctx, reduction);
    if (use_rabenseifner(ctx, reduction.input)) return allreduce_rabenseifner(ctx, reduction);
    if (use_reduce_scatter(ctx, reduction.input)) return reduce_scatter_gather(ctx, reduction, all_ranks);
    if (use_direct(ctx, reduction.input.bytes())) {
        return reduce_scatter_direct(ctx, reduction, Blocks::repeating(reduction.input));
    }
    if (!ctx.oversubscribed() && DoublingStep::balanced(ctx.size()))
        return allreduce_recursive_doubling(ctx, reduction);
    return allreduce_reduce_bcast(ctx, reduction);
}

Coroutine reduce_scatter(CollContext& ctx, Reduction reduction, Blocks shares) {
    if (reduction.input.bytes() == 0) return {};
    if (ctx.inter()) return reduce_scatter_via_leader(ctx, reduction, shares);
    if (ctx.size() <= 2) return reduce_scatter_direct(ctx, reduction, shares);
    if (try_reduce_scatter_shm(ctx, reduction, shares)) return {};
    if (ctx.multi_host()) return reduce_scatter_multi_host(ctx, reduction, shares);
    const bool short_for_many =
        fits_one_segment(reduction.input) && (ctx.oversubscribed() || ctx.size() > 2 * short_radix);
    return short_for_many ? reduce_scatter_via_leader(ctx, reduction, shares)
                          : reduce_scatter_direct(ctx, reduction, shares);
}

}  // namespace weir::coll
