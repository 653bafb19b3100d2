#pragma once

#include <atomic>
#include <memory>

#include "base/function_ref.hpp"
#include "p2p/envelope.hpp"
#include "p2p/members.hpp"
#include "transport/commons.hpp"

namespace weir::coll {

/// Shared memory at which the ranks of a team on a crowded host meet. In each round they lay data on one side of the
/// table, wait for each other, and read. No rank leads, so a round takes one turn on a core for each.
///
/// Rounds use the two sides in turn. A rank that lays data has been through the round before, so all have finished
/// reading the one before that.
class Table {
public:
    using Commons = transport::Commons;

    /// For the first of `ranks`. It gives no lots if there is no room.
    [[nodiscard]] static Commons::Lease rent(int ranks);

    /// Every rank takes its seat once. The last to leave ends the lease.
    Table(Commons::Lease lease, const p2p::Members& members, int rank, p2p::Context context);
    Table(const Table&) = delete;
    Table& operator=(const Table&) = delete;
    ~Table();

    /// The bytes that a round can carry.
    [[nodiscard]] Count room() const { return room_; }
    /// Where to lay data for the next round, and where that of the latest round lies.
    [[nodiscard]] std::byte* next_side() const { return side(round_ + 1); }
    [[nodiscard]] std::byte* side() const { return side(round_); }

    enum class Purpose : std::uint8_t { barrier, allgather, alltoall, allreduce, reduce_scatter };

    /// A rank whose length was not that of this rank.
    struct Dissent {
        int rank = -1;
        Count length = 0;
    };

    /// Waits for all ranks. If they name the same `length`, the last to come runs `finish` before any goes on.
    /// Otherwise each of them learns of another's. Ranks with different purposes never meet, which is a deadlock.
    [[nodiscard]] Dissent meet(Purpose purpose, Count length, FunctionRef<void()> finish);

private:
    struct Head;
    struct Claim;

    [[nodiscard]] static Count head_bytes(int ranks);
    [[nodiscard]] std::byte* side(std::uint64_t round) const { return sides_ + (round & 1) * room_; }
    [[nodiscard]] std::span<Claim> claims() const;
    void end_round(FunctionRef<void()> finish);
    void wait_for_round();

    std::weak_ptr<Commons> commons_;
    Commons::Lease lease_;
    const p2p::Members& members_;
    int rank_;
    int ranks_;
    p2p::Context context_;
    Head* head_;
    std::byte* sides_;
    Count room_;
    std::uint64_t round_ = 0;
};

}  // namespace weir::coll
