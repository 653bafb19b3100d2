#pragma once

#include "coll/collectives.hpp"

namespace weir::coll {

/// An allreduce in which each rank sends about twice the vector, to log n others (Rabenseifner's algorithm, in binary
/// blocks). It works in the result's memory, so the vector must be dense.
Coroutine allreduce_rabenseifner(CollContext& ctx, Reduction reduction);

}  // namespace weir::coll
