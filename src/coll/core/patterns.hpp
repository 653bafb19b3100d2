#pragma once

// Patterns of messages that several collectives share.

#include <span>
#include <vector>

#include "coll/core/coll_context.hpp"
#include "coll/neighbor/neighborhood.hpp"

namespace weir::coll {

/// Where ranks outnumber cores, each dependent step costs a round of context switches, so trees are this flat.
inline constexpr int flat_radix = 256;
/// For short messages, when each rank has a core.
inline constexpr int short_radix = 4;
/// Between hosts, a rank that talks to all of this many needs no more connections than a tree would.
inline constexpr int few_ranks = 4;

/// Whether a message from each rank to each other costs less than the round of context switches that a leader adds.
inline bool use_direct(const CollContext& ctx, Count bytes) {
    constexpr int max_ranks = 8;
    constexpr Count max_bytes = 8 * kib;
    return ctx.oversubscribed() && ctx.size() <= max_ranks && bytes * ctx.size() <= max_bytes;
}

/// The messages that one rank sends, or those that it receives, in an order that all ranks share.
class MessageSchedule {
public:
    MessageSchedule() = default;
    MessageSchedule(std::span<const Neighborhood::Edge> edges, Blocks blocks)
        : blocks_(blocks), edges_(edges.data()), steps_(static_cast<int>(edges.size())) {}

    /// A message for each partner other than this rank itself, unless its block is empty.
    static MessageSchedule to_all(const CollContext& ctx, Blocks blocks) { return {ctx, blocks, 1}; }
    static MessageSchedule from_all(const CollContext& ctx, Blocks blocks) { return {ctx, blocks, -1}; }
    /// Leaves out the partners that are marked in `skipped`, which must outlast it.
    [[nodiscard]] MessageSchedule except(const std::vector<bool>& skipped) const {
        MessageSchedule rest = *this;
        rest.skipped_ = &skipped;
        return rest;
    }

    struct Message {
        /// Negative where the step has no message.
        int rank = -1;
        Buffer block;
    };

    [[nodiscard]] int steps() const { return steps_; }
    [[nodiscard]] Message operator[](int step) const;

private:
    MessageSchedule(const CollContext& ctx, Blocks blocks, int direction);

    Blocks blocks_;
    const Neighborhood::Edge* edges_ = nullptr;
    const std::vector<bool>* skipped_ = nullptr;
    int steps_ = 0;
    int first_ = 0;
    int direction_ = 0;
    int ring_ = 0;
    int partners_ = 0;
};

/// A block that a rank sends to itself.
struct OwnBlock {
    Buffer from;
    Buffer to;
};

/// Sends and receives through the channel's windows, and copies `own` once the sends are under way.
Coroutine exchange_blocks(CollContext& ctx, MessageSchedule outgoing, MessageSchedule incoming, OwnBlock own = {});
/// An alltoall, a gather and a scatter in which each block goes straight to its receiver.
Coroutine alltoall_direct(CollContext& ctx, Blocks outgoing, Blocks incoming);
Coroutine gather_direct(CollContext& ctx, Buffer mine, Blocks all, int root);
Coroutine scatter_direct(CollContext& ctx, Blocks all, Buffer mine, int root);

/// Sends one message, and waits for it.
Coroutine send(CollContext& ctx, PeerRank to, Buffer data);

/// Passes `data` down a tree over the local group. The tree suits a message of `whole_bytes`, of which it is a part.
Coroutine fan_out(CollContext& ctx, Buffer data, int root, Count whole_bytes);
/// Passes down a range of the bytes of `data`, in segments.
Coroutine bcast_pipeline(CollContext& ctx, Buffer data, int root, Count start, Count end);
/// Ends on rank 0 once all of the local group have called it.
Coroutine fan_in(CollContext& ctx);
/// A broadcast within the local group, by the algorithm that suits its length.
Coroutine bcast_intra(CollContext& ctx, Buffer data, int root);

/// A step of recursive doubling, in which two adjacent blocks of `width` ranks learn what the other knows. The upper
/// block may be cut short by the team's end, and then each of its ranks serves several of the lower block.
struct DoublingStep {
    DoublingStep(int rank, int size, int width) {
        const int own_first = rank & -width;
        const int index = rank - own_first;
        other_first = own_first ^ width;
        own_size = std::min(width, size - own_first);
        other_size = std::min(width, size - other_first);
        if (other_size <= 0) return;
        source = other_first + (index < other_size ? index : index % other_size);
        first_target = other_first + index;
    }

    /// Whether no rank would have to serve too many.
    static bool balanced(int size);

    [[nodiscard]] bool idle() const { return other_size <= 0; }
    void send(CollContext& ctx, const Buffer& data) const {
        for (int to = first_target; to < other_first + other_size; to += own_size) ctx.post_send(to, data);
    }

    int own_size;
    int other_first;
    int other_size;
    int source = 0;
    int first_target = 0;
};

}  // namespace weir::coll
