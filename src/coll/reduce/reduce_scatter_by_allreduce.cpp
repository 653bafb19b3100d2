#include "coll/algorithms.hpp"
#include "coll/reduce/packed_vector.hpp"

namespace weir::coll {

Coroutine reduce_scatter_by_allreduce(CollContext& ctx, Reduction reduction, Blocks shares) {
    Count own_first = 0;
    for (int rank = 0; rank < ctx.rank(); ++rank) own_first += shares[rank].count;
    const Count own_end = own_first + shares[ctx.rank()].count;
    const Count max_count = elements_in(segment_bytes, reduction.input);
    const ScratchBuffer scratch = co_await acquire_scratch(ctx, 1, max_count * reduction.input.type->size());
    const PackedVector packed(reduction, scratch[0]);
    for (Count first = 0; first < reduction.input.count; first += max_count) {
        const Reduction part = packed.load(segment_of(reduction.input, first, max_count));
        co_await allreduce(ctx, part);
        const Count begin = std::max(first, own_first);
        const Count count = std::min(first + part.input.count, own_end) - begin;
        if (count <= 0) continue;
        datatype::copy(packed.elements(begin - first, count), slice(reduction.result(), begin - own_first, count));
    }
}

}  // namespace weir::coll
