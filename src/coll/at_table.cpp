#include "coll/at_table.hpp"

#include <bit>

#include "base/error.hpp"
#include "coll/fold.hpp"
#include "coll/patterns.hpp"
#include "coll/table.hpp"

namespace weir::coll {
namespace {

using datatype::bytes_at;
using Purpose = Table::Purpose;

constexpr auto nothing_more = [] {};

void look_for_table(Channel& channel) {
    Team& team = channel.team();
    Table::Commons::Lease lease;
    if (channel.rank() == 0) lease = Table::rent(channel.size());
    pass_down(channel, bytes_at(&lease, sizeof lease), 0, sizeof lease).check();
    if (lease.count > 0) team.table = std::make_unique<Table>(lease, team.local(), team.rank(), team.context());
}

/// Tables are few, so a team asks only once it has shown a need, and then ever more seldom. Lengths play no part in
/// that, so that the ranks stay in step after a call in which theirs did not match.
Table* table_of(Channel& channel) {
    constexpr std::uint32_t calls_that_earn_a_table = 4;
    if (channel.size() <= 2 || !channel.crowded() || !channel.blocks() || !channel.whole_team()) return nullptr;
    Team& team = channel.team();
    if (team.table == nullptr) {
        const std::uint32_t calls = ++team.calls_without_table;
        if (calls >= calls_that_earn_a_table && std::has_single_bit(calls)) look_for_table(channel);
    }
    return team.table.get();
}

/// Throws on every rank if their lengths differ.
void meet(Table& table, Purpose purpose, Count length, FunctionRef<void()> finish = nothing_more) {
    const Table::Dissent other = table.meet(purpose, length, finish);
    if (other.rank < 0) return;
    throw Error(other.length > length ? ErrorClass::truncate : ErrorClass::count,
                text("rank {} has {} bytes where this rank has {}", other.rank, other.length, length),
                same_lengths_advice);
}

/// The longest piece of which a round can carry so many.
Count piece_for(const Table& table, Count pieces) {
    const Count piece = table.room() / pieces;
    return piece < cache_line ? piece : piece & -cache_line;
}

std::span<std::byte> place(std::byte* side, Count index, Count bytes) {
    return {side + index * bytes, static_cast<std::size_t>(bytes)};
}

/// The tree of fold.hpp over values that lie in a row. The first becomes the result.
void fold_in_place(const Combiner& combine, std::byte* values, int ranks, Count stride, Count bytes) {
    for (Count width = 1; width < ranks; width *= 2) {
        for (Count left = 0; left + width < ranks; left += 2 * width) {
            combine(values + left * stride, values + (left + width) * stride, values + left * stride, bytes);
        }
    }
}

/// A reduction's vectors on the table, a piece of each in a round.
struct Portions {
    Portions(const Table& table, const Buffer& input, int ranks) : length(input.bytes()) {
        const Count most = piece_for(table, ranks);
        piece = length <= most ? length : most / input.type->size() * input.type->size();
        stride = round_up(piece, cache_line);
    }

    /// Returns how much of the input from `offset` on it has laid down.
    Count lay(const Table& table, const Buffer& input, int rank, Count offset) const {
        const Count bytes = std::min(piece, length - offset);
        datatype::pack(input, offset, place(table.next_side(), rank, stride).first(bytes));
        return bytes;
    }

    Count length;
    /// Zero if an element does not fit.
    Count piece;
    Count stride;
};

}  // namespace

bool barrier_at_table(Channel& channel) {
    Table* table = table_of(channel);
    if (table != nullptr) meet(*table, Purpose::barrier, 0);
    return table != nullptr;
}

bool allgather_at_table(Channel& channel, const Buffer& mine, const Blocks& all) {
    Table* table = table_of(channel);
    if (table == nullptr) return false;
    const int ranks = channel.size();
    const Count longest = all.longest(ranks);
    const Count all_bytes = all.bytes(ranks);
    const Count piece = std::min(longest, piece_for(*table, ranks));
    const Buffer own = all[channel.rank()];
    // It is laid out from its place, so that its length is the one that all ranks know.
    channel.copy(mine, own);
    for (Count offset = 0; offset < longest; offset += piece) {
        const auto part = [&](std::byte* side, int rank, const Buffer& block) {
            return place(side, rank, piece).first(std::clamp<Count>(block.bytes() - offset, 0, piece));
        };
        if (own.bytes() > offset) datatype::pack(own, offset, part(table->next_side(), channel.rank(), own));
        meet(*table, Purpose::allgather, all_bytes);
        for (int rank = 0; rank < ranks; ++rank) {
            const Buffer block = all[rank];
            if (rank != channel.rank() && block.bytes() > offset)
                datatype::unpack(part(table->side(), rank, block), block, offset);
        }
    }
    return true;
}

bool alltoall_at_table(Channel& channel, const Blocks& outgoing, const Blocks& incoming) {
    Table* table = table_of(channel);
    if (table == nullptr || !outgoing.uniform()) return false;
    const Count ranks = channel.size();
    const int self = channel.rank();
    const Count length = outgoing[0].bytes();
    // More rounds would cost more turns than the messages do.
    if (length == 0 || length > piece_for(*table, ranks * ranks)) return false;
    for (int rank = 0; rank < ranks; ++rank) {
        datatype::pack(outgoing[rank], 0, place(table->next_side(), self * ranks + rank, length));
    }
    meet(*table, Purpose::alltoall, length);
    for (int rank = 0; rank < ranks; ++rank) {
        channel.deliver(rank, bytes_at(table->side() + (rank * ranks + self) * length, length), incoming[rank]);
    }
    return true;
}

bool allreduce_at_table(Channel& channel, const Reduction& reduction) {
    Table* table = table_of(channel);
    if (table == nullptr || !reduction.operation->builtin()) return false;
    const Portions portions(*table, reduction.input, channel.size());
    // One rank does all of a round's arithmetic while the others wait, so they had better share it if there is much.
    constexpr Count most_rounds = 4;
    if (portions.length > most_rounds * portions.piece) return false;
    for (Count offset = 0; offset < portions.length; offset += portions.piece) {
        const Count bytes = portions.lay(*table, reduction.input, channel.rank(), offset);
        meet(*table, Purpose::allreduce, portions.length,
             [&] { fold_in_place(Combiner(reduction), table->side(), channel.size(), portions.stride, bytes); });
        datatype::unpack(place(table->side(), 0, bytes), reduction.result(), offset);
    }
    return true;
}

/// Each rank folds what it keeps of a round, while the others go on to lay down the next.
bool reduce_scatter_at_table(Channel& channel, const Reduction& reduction, const Blocks& shares) {
    Table* table = table_of(channel);
    if (table == nullptr || !reduction.operation->builtin()) return false;
    const Portions portions(*table, reduction.input, channel.size());
    if (portions.piece == 0) return false;
    const Count first = shares.bytes(channel.rank());
    const Buffer result = slice(reduction.result(), 0, shares[channel.rank()].count);
    for (Count offset = 0; offset < portions.length; offset += portions.piece) {
        const Count bytes = portions.lay(*table, reduction.input, channel.rank(), offset);
        meet(*table, Purpose::reduce_scatter, portions.length);
        const Count begin = std::max(offset, first);
        const Count kept = std::min(offset + bytes, first + result.bytes()) - begin;
        if (kept <= 0) continue;
        std::byte* const values = table->side() + (begin - offset);
        fold_in_place(Combiner(reduction), values, channel.size(), portions.stride, kept);
        datatype::unpack(place(values, 0, kept), result, begin - first);
    }
    return true;
}

}  // namespace weir::coll
