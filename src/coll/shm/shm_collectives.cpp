#include "coll/algorithms.hpp"
#include "coll/reduce/tree_fold.hpp"

namespace weir::coll {
namespace {

using CollKind = ShmExchange::CollKind;

std::span<std::byte> slot_at(std::byte* buffer, Count index, Count bytes) {
    return {buffer + index * bytes, static_cast<std::size_t>(bytes)};
}

/// Folds `bytes` of every rank's piece in the order of tree_fold.hpp. The result overwrites the first piece.
void fold_in_place(const PackedOp& combine, std::byte* values, int ranks, Count piece, Count bytes) {
    const Count stride = round_up(piece, cache_line);
    for (Count width = 1; width < ranks; width *= 2) {
        for (Count left = 0; left + width < ranks; left += 2 * width) {
            combine(values + left * stride, values + (left + width) * stride, values + left * stride, bytes);
        }
    }
}

/// Writes this rank's piece of a vector, from `offset` on, for the next round. Returns the length written.
Count write_vector_piece(ShmExchange& shm, const Buffer& input, int rank, Count offset, Count piece) {
    const Count bytes = std::min(piece, input.bytes() - offset);
    datatype::pack(input, offset, slot_at(shm.next_buffer(), rank, round_up(piece, cache_line)).first(bytes));
    return bytes;
}

}  // namespace

void create_shm_exchange(CollContext& ctx) {
    ShmExchange::BlockPool::Range range;
    if (ctx.rank() == 0) range = ShmExchange::allocate(ctx.team());
    fan_out(ctx, bytes_at(&range, sizeof range), 0, sizeof range).check();
    if (range.count > 0) ctx.team().shm_exchange = std::make_unique<ShmExchange>(ctx.team(), range);
}

Coroutine barrier_shm(ShmExchange& shm) {
    shm.synchronize(CollKind::barrier, 0);
    return {};
}

Coroutine allgather_shm(CollContext& ctx, ShmExchange& shm, const Buffer& mine, const Blocks& all) {
    const int ranks = ctx.size();
    const Count longest = all.longest(ranks);
    const Count all_bytes = all.bytes(ranks);
    const Count piece = std::min(longest, shm.max_piece(ranks));
    const Buffer own = all[ctx.rank()];
    // This rank's block is written from `all`, where it has the length that all ranks know.
    ctx.copy(mine, own);
    for (Count offset = 0; offset < longest; offset += piece) {
        const auto part = [&](std::byte* buffer, int rank, const Buffer& block) {
            return slot_at(buffer, rank, piece).first(std::clamp<Count>(block.bytes() - offset, 0, piece));
        };
        if (own.bytes() > offset) datatype::pack(own, offset, part(shm.next_buffer(), ctx.rank(), own));
        shm.synchronize(CollKind::allgather, all_bytes);
        for (int rank = 0; rank < ranks; ++rank) {
            const Buffer block = all[rank];
            if (rank != ctx.rank() && block.bytes() > offset)
                datatype::unpack(part(shm.buffer(), rank, block), block, offset);
        }
    }
    return {};
}

Coroutine alltoall_shm(CollContext& ctx, ShmExchange& shm, const Blocks& outgoing, const Blocks& incoming) {
    const Count ranks = ctx.size();
    const int self = ctx.rank();
    const Count length = outgoing[0].bytes();
    for (int rank = 0; rank < ranks; ++rank) {
        datatype::pack(outgoing[rank], 0, slot_at(shm.next_buffer(), self * ranks + rank, length));
    }
    shm.synchronize(CollKind::alltoall, length);
    for (int rank = 0; rank < ranks; ++rank) {
        ctx.copy_block(rank, bytes_at(shm.buffer() + (rank * ranks + self) * length, length), incoming[rank]);
    }
    return {};
}

Coroutine allreduce_shm(CollContext& ctx, ShmExchange& shm, const Reduction& reduction) {
    const Count length = reduction.input.bytes();
    const Count piece = shm.vector_piece(reduction.input);
    for (Count offset = 0; offset < length; offset += piece) {
        const Count bytes = write_vector_piece(shm, reduction.input, ctx.rank(), offset, piece);
        shm.synchronize(CollKind::allreduce, length,
                        [&] { fold_in_place(PackedOp(ctx, reduction), shm.buffer(), ctx.size(), piece, bytes); });
        datatype::unpack(slot_at(shm.buffer(), 0, bytes), reduction.result(), offset);
    }
    return {};
}

/// Each rank folds the part of a round that is in its share, while the others go on to write the next round.
Coroutine reduce_scatter_shm(CollContext& ctx, ShmExchange& shm, const Reduction& reduction, const Blocks& shares) {
    const Count length = reduction.input.bytes();
    const Count piece = shm.vector_piece(reduction.input);
    const Count first = shares.bytes(ctx.rank());
    const Buffer result = slice(reduction.result(), 0, shares[ctx.rank()].count);
    for (Count offset = 0; offset < length; offset += piece) {
        const Count bytes = write_vector_piece(shm, reduction.input, ctx.rank(), offset, piece);
        shm.synchronize(CollKind::reduce_scatter, length);
        const Count begin = std::max(offset, first);
        const Count kept = std::min(offset + bytes, first + result.bytes()) - begin;
        if (kept <= 0) continue;
        std::byte* const values = shm.buffer() + (begin - offset);
        fold_in_place(PackedOp(ctx, reduction), values, ctx.size(), piece, kept);
        datatype::unpack(slot_at(values, 0, kept), result, begin - first);
    }
    return {};
}

}  // namespace weir::coll
