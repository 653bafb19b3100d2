#include "coll/shm/shm_collectives.hpp"

#include <bit>

#include "base/core/error.hpp"
#include "coll/core/patterns.hpp"
#include "coll/reduce/tree_fold.hpp"
#include "coll/shm/shm_exchange.hpp"

namespace weir::coll {
namespace {

using datatype::bytes_at;
using CollKind = ShmExchange::CollKind;

constexpr auto no_op = [] {};

void create_exchange(CollContext& ctx) {
    Team& team = ctx.team();
    ShmExchange::BlockPool::Range range;
    if (ctx.rank() == 0) range = ShmExchange::allocate(ctx.size());
    fan_out(ctx, bytes_at(&range, sizeof range), 0, sizeof range).check();
    if (range.count > 0)
        team.shm_exchange = std::make_unique<ShmExchange>(range, team.local(), team.rank(), team.context());
}

/// Tables are few, so a team asks only once it has shown a need, and then ever more seldom. Lengths play no part in
/// that, so that the ranks stay in step after a call in which theirs did not match.
ShmExchange* exchange_of(CollContext& ctx) {
    constexpr std::uint32_t min_calls = 4;
    if (ctx.size() <= 2 || !ctx.oversubscribed() || !ctx.is_blocking() || !ctx.whole_team()) return nullptr;
    Team& team = ctx.team();
    if (team.shm_exchange == nullptr) {
        const std::uint32_t calls = ++team.calls_without_shm;
        if (calls >= min_calls && std::has_single_bit(calls)) create_exchange(ctx);
    }
    return team.shm_exchange.get();
}

/// Throws on every rank if their lengths differ.
void synchronize(ShmExchange& shm, CollKind kind, Count length, FunctionRef<void()> finish = no_op) {
    const ShmExchange::LengthMismatch other = shm.synchronize(kind, length, finish);
    if (other.rank < 0) return;
    throw Error(other.length > length ? ErrorClass::truncate : ErrorClass::count,
                text("rank {} has {} bytes where this rank has {}", other.rank, other.length, length),
                same_lengths_advice);
}

/// The longest piece of which a round can carry so many.
Count max_piece(const ShmExchange& shm, Count pieces) {
    const Count piece = shm.capacity() / pieces;
    return piece < cache_line ? piece : piece & -cache_line;
}

std::span<std::byte> slot_at(std::byte* buffer, Count index, Count bytes) {
    return {buffer + index * bytes, static_cast<std::size_t>(bytes)};
}

/// The tree of fold.hpp over values that lie in a row. The first becomes the result.
void fold_in_place(const PackedOp& combine, std::byte* values, int ranks, Count stride, Count bytes) {
    for (Count width = 1; width < ranks; width *= 2) {
        for (Count left = 0; left + width < ranks; left += 2 * width) {
            combine(values + left * stride, values + (left + width) * stride, values + left * stride, bytes);
        }
    }
}

/// A reduction's vectors on the table, a piece of each in a round.
struct VectorPieces {
    VectorPieces(const ShmExchange& shm, const Buffer& input, int ranks) : length(input.bytes()) {
        const Count limit = max_piece(shm, ranks);
        piece = length <= limit ? length : limit / input.type->size() * input.type->size();
        stride = round_up(piece, cache_line);
    }

    /// Returns how much of the input from `offset` on it has laid down.
    Count write(const ShmExchange& shm, const Buffer& input, int rank, Count offset) const {
        const Count bytes = std::min(piece, length - offset);
        datatype::pack(input, offset, slot_at(shm.next_buffer(), rank, stride).first(bytes));
        return bytes;
    }

    Count length;
    /// Zero if an element does not fit.
    Count piece;
    Count stride;
};

}  // namespace

bool try_barrier_shm(CollContext& ctx) {
    ShmExchange* shm = exchange_of(ctx);
    if (shm != nullptr) synchronize(*shm, CollKind::barrier, 0);
    return shm != nullptr;
}

bool try_allgather_shm(CollContext& ctx, const Buffer& mine, const Blocks& all) {
    ShmExchange* shm = exchange_of(ctx);
    if (shm == nullptr) return false;
    const int ranks = ctx.size();
    const Count longest = all.longest(ranks);
    const Count all_bytes = all.bytes(ranks);
    const Count piece = std::min(longest, max_piece(*shm, ranks));
    const Buffer own = all[ctx.rank()];
    // It is laid out from its place, so that its length is the one that all ranks know.
    ctx.copy(mine, own);
    for (Count offset = 0; offset < longest; offset += piece) {
        const auto part = [&](std::byte* buffer, int rank, const Buffer& block) {
            return slot_at(buffer, rank, piece).first(std::clamp<Count>(block.bytes() - offset, 0, piece));
        };
        if (own.bytes() > offset) datatype::pack(own, offset, part(shm->next_buffer(), ctx.rank(), own));
        synchronize(*shm, CollKind::allgather, all_bytes);
        for (int rank = 0; rank < ranks; ++rank) {
            const Buffer block = all[rank];
            if (rank != ctx.rank() && block.bytes() > offset)
                datatype::unpack(part(shm->buffer(), rank, block), block, offset);
        }
    }
    return true;
}

bool try_alltoall_shm(CollContext& ctx, const Blocks& outgoing, const Blocks& incoming) {
    ShmExchange* shm = exchange_of(ctx);
    if (shm == nullptr || !outgoing.uniform()) return false;
    const Count ranks = ctx.size();
    const int self = ctx.rank();
    const Count length = outgoing[0].bytes();
    // More rounds would cost more turns than the messages do.
    if (length == 0 || length > max_piece(*shm, ranks * ranks)) return false;
    for (int rank = 0; rank < ranks; ++rank) {
        datatype::pack(outgoing[rank], 0, slot_at(shm->next_buffer(), self * ranks + rank, length));
    }
    synchronize(*shm, CollKind::alltoall, length);
    for (int rank = 0; rank < ranks; ++rank) {
        ctx.copy_block(rank, bytes_at(shm->buffer() + (rank * ranks + self) * length, length), incoming[rank]);
    }
    return true;
}

bool try_allreduce_shm(CollContext& ctx, const Reduction& reduction) {
    ShmExchange* shm = exchange_of(ctx);
    if (shm == nullptr || !reduction.operation->builtin()) return false;
    const VectorPieces pieces(*shm, reduction.input, ctx.size());
    // One rank does all of a round's arithmetic while the others wait, so they had better share it if there is much.
    constexpr Count max_rounds = 4;
    if (pieces.length > max_rounds * pieces.piece) return false;
    for (Count offset = 0; offset < pieces.length; offset += pieces.piece) {
        const Count bytes = pieces.write(*shm, reduction.input, ctx.rank(), offset);
        synchronize(*shm, CollKind::allreduce, pieces.length,
                    [&] { fold_in_place(PackedOp(reduction), shm->buffer(), ctx.size(), pieces.stride, bytes); });
        datatype::unpack(slot_at(shm->buffer(), 0, bytes), reduction.result(), offset);
    }
    return true;
}

/// Each rank folds what it keeps of a round, while the others go on to lay down the next.
bool try_reduce_scatter_shm(CollContext& ctx, const Reduction& reduction, const Blocks& shares) {
    ShmExchange* shm = exchange_of(ctx);
    if (shm == nullptr || !reduction.operation->builtin()) return false;
    const VectorPieces pieces(*shm, reduction.input, ctx.size());
    if (pieces.piece == 0) return false;
    const Count first = shares.bytes(ctx.rank());
    const Buffer result = slice(reduction.result(), 0, shares[ctx.rank()].count);
    for (Count offset = 0; offset < pieces.length; offset += pieces.piece) {
        const Count bytes = pieces.write(*shm, reduction.input, ctx.rank(), offset);
        synchronize(*shm, CollKind::reduce_scatter, pieces.length);
        const Count begin = std::max(offset, first);
        const Count kept = std::min(offset + bytes, first + result.bytes()) - begin;
        if (kept <= 0) continue;
        std::byte* const values = shm->buffer() + (begin - offset);
        fold_in_place(PackedOp(reduction), values, ctx.size(), pieces.stride, kept);
        datatype::unpack(slot_at(values, 0, kept), result, begin - first);
    }
    return true;
}

}  // namespace weir::coll
