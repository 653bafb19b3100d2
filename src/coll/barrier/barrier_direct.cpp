#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine barrier_direct(CollContext& ctx) {
    for (int step = 1; step < ctx.size(); ++step) ctx.post_send((ctx.rank() + step) % ctx.size(), no_data());
    for (int step = 1; step < ctx.size(); ++step) co_await ctx.receive((ctx.rank() + step) % ctx.size(), no_data());
    co_await ctx.wait_all();
}

}  // namespace weir::coll
