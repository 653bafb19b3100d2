#pragma once

// The algorithms among which reductions.cpp chooses. fold.hpp has the order in which they all combine.
// Lengths of segments depend only on arguments that all ranks share. Scratch holds packed elements.

#include "coll/collectives.hpp"
#include "coll/core/scratch_buffer.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {

/// In place of a root.
inline constexpr int all_ranks = -1;

/// Segments for a TreeFold, with one more slot for its result.
inline SegmentSize segments_to_fold(const Buffer& vector, int leaves) {
    return {vector, TreeFold::tree_depth(leaves) + 1};
}

// reduce_by_tree.cpp
/// Reduces within the local group. At the root, `result` has the length of the input but may be packed.
Coroutine reduce_knomial(CollContext& ctx, Reduction reduction, Buffer result, int root);
Coroutine allreduce_reduce_bcast(CollContext& ctx, Reduction reduction);

// reduce_by_doubling.cpp
Coroutine allreduce_recursive_doubling(CollContext& ctx, Reduction reduction);
Coroutine allreduce_pair(CollContext& ctx, const Reduction& reduction);

// reduce_in_shares.cpp
/// For long vectors: in each round, every rank reduces one share and hands it to the root, or to every rank.
Coroutine reduce_scatter_gather(CollContext& ctx, Reduction reduction, int root);
Coroutine reduce_scatter_direct(CollContext& ctx, Reduction reduction, Blocks shares);

// reduce_at_leader.cpp
/// Whether a leader takes the vector in one segment.
bool fits_one_segment(const Buffer& vector);
/// For a short vector between hosts. It goes up the tree of rank 0 and down the same edges to the root, since a tree
/// for each root would in the end connect every rank to every other.
Coroutine reduce_via_rank_0(CollContext& ctx, Reduction reduction, int root);
/// With two groups, the leaders swap what they have reduced before they scatter it.
Coroutine reduce_scatter_via_leader(CollContext& ctx, Reduction reduction, Blocks shares);
/// Reduces the local group's input for a root in the other group, or for all of it in exchange for its own.
Coroutine reduce_inter(CollContext& ctx, Reduction reduction, int root);
Coroutine reduce_inter_root(CollContext& ctx, Buffer result);

}  // namespace weir::coll
