#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine allreduce_reduce_bcast(CollContext& ctx, Reduction reduction) {
    co_await reduce_intra(ctx, reduction, reduction.result(), 0);
    co_await bcast_intra(ctx, reduction.result(), 0);
}

}  // namespace weir::coll
