#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine allgather_direct(CollContext& ctx, Buffer mine, Blocks all) {
    return alltoall_direct(ctx, Blocks::repeating(mine), all);
}

}  // namespace weir::coll
