#include "base/cpu/copy_bytes.hpp"
#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {

Coroutine scan_sklansky(CollContext& ctx, Reduction reduction) {
    const int rank = ctx.rank();
    const PackedOp combine(ctx, reduction);
    MergeSink merge(combine);
    for (Count offset = 0; offset < reduction.input.bytes(); offset += segment_bytes) {
        const PackedRange prefix(reduction.result(), offset, segment_bytes, nullptr);
        const std::byte* value = reduction.input.data() + offset;
        for (int width = 1; width < ctx.size(); width *= 2) {
            if ((rank & width) != 0) {
                merge.set_operands(value, false, prefix.data());
                co_await ctx.receive((rank & -width) - 1, prefix.packed(), &merge);
                value = prefix.data();
            } else if (((rank + 1) & (width - 1)) == 0) {
                for (int to = rank + 1; to <= rank + width && to < ctx.size(); ++to) {
                    co_await ctx.wait_send_slot();
                    ctx.post_send(to, bytes_at(value, prefix.bytes()));
                }
                if (value == prefix.data()) co_await ctx.wait_all();
            }
        }
        if (value != prefix.data()) copy_bytes(std::span(value, prefix.bytes()), prefix.data());
    }
    co_await ctx.wait_all();
}

}  // namespace weir::coll
