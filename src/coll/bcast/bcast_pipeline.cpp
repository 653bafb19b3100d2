#include "coll/algorithms.hpp"

namespace weir::coll {

Coroutine bcast_pipeline(CollContext& ctx, Buffer data, int root, Count start, Count end, Count pipeline_bytes) {
    const ScratchBuffer scratch = co_await acquire_scratch(ctx, data.dense() ? 0 : 1, pipeline_bytes);
    for (Count offset = start; offset < end; offset += pipeline_bytes) {
        const PackedRange range(data, offset, std::min(pipeline_bytes, end - offset), scratch[0]);
        if (ctx.rank() == root) range.load();
        co_await fan_out(ctx, range.packed(), root, data.bytes());
        if (ctx.rank() != root) range.store();
    }
}

}  // namespace weir::coll
