#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine barrier_dissemination(CollContext& ctx) {
    const int rank = ctx.rank();
    const int size = ctx.size();
    for (Count doubled = 1; doubled < size; doubled *= 2) {
        const int distance = static_cast<int>(doubled);
        ctx.post_send(rank < size - distance ? rank + distance : rank - (size - distance), no_data());
        co_await ctx.receive(rank >= distance ? rank - distance : rank + (size - distance), no_data());
    }
    co_await ctx.wait_all();
}

}  // namespace weir::coll
