#include "coll/reduce/reduce_hierarchical.hpp"

#include <vector>

#include "coll/core/patterns.hpp"
#include "coll/core/scratch_buffer.hpp"
#include "datatype/derived/constructors.hpp"

namespace weir::coll {

namespace {

/// Enough for the leaders of 32 hosts to reduce it in shares.
constexpr Count round_bytes = 128 * kib;

Count elements_in(Count bytes, const Buffer& vector) {
    return std::clamp<Count>(bytes / vector.type->size(), 1, vector.count);
}

/// Scratch for packed elements of a reduction, in which a part of it is reduced in place.
class PackedVector {
public:
    PackedVector(const Reduction& whole, Count count)
        : memory(1, count * whole.input.type->size()), whole_(whole), packed_(whole.input.type) {
        if (!packed_->dense() || packed_->true_lower_bound() != 0) {
            packed_ = datatype::contiguous(packed_->size(), datatype::byte_type());
        }
    }

    [[nodiscard]] Buffer elements(Count first, Count count) const {
        return slice({memory[0], 0, packed_.get()}, first, count);
    }
    [[nodiscard]] Reduction reduction(Count count) const {
        return {elements(0, count), memory[0], whole_.operation, &whole_.operand_type()};
    }
    [[nodiscard]] Reduction load(const Buffer& part) const {
        datatype::copy(part, elements(0, part.count));
        return reduction(part.count);
    }

    ScratchBuffer memory;

private:
    Reduction whole_;
    datatype::TypeRef packed_;
};

Coroutine reduce_on_host(CollContext& ctx, Reduction reduction) {
    const CollContext::LevelScope host(ctx, Level::host);
    co_await reduce(ctx, reduction, 0);
}

Coroutine bcast_on_host(CollContext& ctx, Buffer data) {
    const CollContext::LevelScope host(ctx, Level::host);
    co_await bcast(ctx, data, 0);
}

/// Each round takes `max_count` elements of every share, and lays them out by host.
Coroutine reduce_scatter_in_rounds(CollContext& ctx, Reduction reduction, Blocks shares, Count max_count) {
    const Hierarchy& hierarchy = ctx.team().hierarchy();
    const RankLocation own = ctx.location();
    const Buffer result = slice(reduction.result(), 0, shares[ctx.rank()].count);
    const Count longest = shares.longest(ctx.size()) / reduction.input.type->size();
    PackedVector packed(reduction, std::min(max_count * ctx.size(), reduction.input.count));
    co_await packed.memory.acquire(ctx);
    std::vector<Buffer> hosts_shares(hierarchy.hosts());
    for (Count first = 0; first < longest; first += max_count) {
        Count filled = 0;
        Count own_first = 0;
        for (int host = 0; host < hierarchy.hosts(); ++host) {
            const Count host_first = filled;
            for (int index = 0; index < hierarchy.ranks_on(host); ++index) {
                const Buffer part = segment_of(shares[hierarchy.rank_at({host, index})], first, max_count);
                if (host == own.host && index == own.index) own_first = filled - host_first;
                datatype::copy(part, packed.elements(filled, part.count));
                filled += part.count;
            }
            hosts_shares[host] = packed.elements(host_first, filled - host_first);
        }
        co_await reduce_on_host(ctx, packed.reduction(filled));
        if (own.is_leader()) {
            const CollContext::LevelScope leaders(ctx, Level::leaders);
            co_await reduce_scatter(ctx, packed.reduction(filled), Blocks(hosts_shares));
        }
        co_await bcast_on_host(ctx, packed.elements(0, hosts_shares[own.host].count));
        const Buffer out = segment_of(result, first, max_count);
        datatype::copy(packed.elements(own_first, out.count), out);
    }
}

}  // namespace

Coroutine reduce_hierarchical(CollContext& ctx, Reduction reduction, Buffer result, int root) {
    const Hierarchy& hierarchy = ctx.team().hierarchy();
    const bool leader = ctx.location().is_leader();
    const int root_host = hierarchy.locate(root).host;
    const int root_leader = hierarchy.leader_of(root_host);
    const Count max_count = elements_in(round_bytes, reduction.input);
    PackedVector packed(reduction, leader ? max_count : 0);
    co_await packed.memory.acquire(ctx);
    for (Count first = 0; first < reduction.input.count; first += max_count) {
        Reduction part = reduction;
        part.input = segment_of(reduction.input, first, max_count);
        if (leader) part = packed.load(part.input);
        co_await reduce_on_host(ctx, part);
        if (leader) {
            const CollContext::LevelScope leaders(ctx, Level::leaders);
            co_await reduce(ctx, part, root_host);
        }
        if (ctx.rank() == root && leader) {
            const auto bytes = static_cast<std::size_t>(part.input.bytes());
            datatype::unpack({packed.memory[0], bytes}, result, first * part.input.type->size());
        } else if (ctx.rank() == root) {
            co_await ctx.receive(root_leader, slice(result, first, part.input.count));
        } else if (ctx.rank() == root_leader) {
            co_await send(ctx, root, part.input);
        }
    }
}

Coroutine allreduce_hierarchical(CollContext& ctx, Reduction reduction) {
    co_await reduce_on_host(ctx, reduction);
    reduction.input = reduction.result();
    if (ctx.location().is_leader()) {
        const CollContext::LevelScope leaders(ctx, Level::leaders);
        co_await allreduce(ctx, reduction);
    }
    co_await bcast_on_host(ctx, reduction.result());
}

Coroutine reduce_scatter_hierarchical(CollContext& ctx, Reduction reduction, Blocks shares) {
    const Count max_count = round_bytes / reduction.input.type->size() / ctx.size();
    return max_count > 0 ? reduce_scatter_in_rounds(ctx, reduction, shares, max_count)
                         : reduce_scatter_allreduce(ctx, reduction, shares);
}

Coroutine reduce_scatter_allreduce(CollContext& ctx, Reduction reduction, Blocks shares) {
    Count own_first = 0;
    for (int rank = 0; rank < ctx.rank(); ++rank) own_first += shares[rank].count;
    const Count own_end = own_first + shares[ctx.rank()].count;
    const Count max_count = elements_in(segment_bytes, reduction.input);
    PackedVector packed(reduction, max_count);
    co_await packed.memory.acquire(ctx);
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
