#pragma once

// Gather, scatter and alltoall for short blocks between hosts. The blocks are relayed as parcels, so that a rank
// needs few connections. Where lengths differ, those that are too long go directly afterwards.

#include "coll/collectives.hpp"

namespace weir::coll {

/// Whether a gather or a scatter should be relayed. All ranks that take part agree.
bool use_gather_tree(const CollContext& ctx, int root, Count longest);
Coroutine gather_tree(CollContext& ctx, Buffer mine, Blocks all, int root, Count longest);
Coroutine scatter_tree(CollContext& ctx, Blocks all, Buffer mine, int root, Count longest);

bool use_bruck(const CollContext& ctx, Count longest);
Coroutine alltoall_bruck(CollContext& ctx, Blocks outgoing, Blocks incoming, Count longest);

/// The longest block that a gather or a scatter relays.
inline constexpr Count max_bundled_bytes = 2 * kib;
/// Where lengths differ, relaying costs a few steps even if no block is short. That pays on more ranks than this.
inline constexpr int few_ranks_irregular = 16;

}  // namespace weir::coll
