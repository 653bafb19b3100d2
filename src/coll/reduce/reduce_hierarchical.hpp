#pragma once

// Reductions in two levels: over the ranks of each host, and then over the hosts' leaders. Each level is a plain
// reduction on a circle of the channel, so all of these combine in the same order.

#include "coll/collectives.hpp"
#include "datatype/op/operation.hpp"

namespace weir::coll {

/// A host's ranks need not be adjacent, so this takes an operation that commutes.
inline bool use_hierarchical(const CollContext& ctx, const Reduction& reduction) {
    return ctx.size() > 2 && ctx.two_level() && reduction.operation->commutative();
}

/// Reduces within the local group. If the root is rank 0, `result` may be packed.
Coroutine reduce_hierarchical(CollContext& ctx, Reduction reduction, Buffer result, int root);
Coroutine allreduce_hierarchical(CollContext& ctx, Reduction reduction);
Coroutine reduce_scatter_hierarchical(CollContext& ctx, Reduction reduction, Blocks shares);
/// An allreduce, of which each rank keeps its share. It takes few messages, whatever the placement.
Coroutine reduce_scatter_allreduce(CollContext& ctx, Reduction reduction, Blocks shares);

}  // namespace weir::coll
