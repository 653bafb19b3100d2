#pragma once

#include "coll/core/coll_context.hpp"

namespace weir::coll {

/// The messages that one rank sends, or those that it receives, in an order that all ranks share.
class MessageSchedule {
public:
    MessageSchedule() = default;
    MessageSchedule(std::span<const Neighborhood::Edge> edges, Blocks blocks)
        : blocks_(blocks), edges_(edges.data()), steps_(static_cast<int>(edges.size())) {}

    /// A message for each partner other than this rank itself, unless its block is empty.
    static MessageSchedule to_all(const CollContext& ctx, Blocks blocks) { return {ctx, blocks, 1}; }
    static MessageSchedule from_all(const CollContext& ctx, Blocks blocks) { return {ctx, blocks, -1}; }
    /// Leaves out the partners that are marked in `skipped`, which must outlive the schedule.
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
    int partners_ = 0;
    int ring_ = 0;
};

/// A block that a rank sends to itself.
struct OwnBlock {
    Buffer from;
    Buffer to;
};

/// Runs both schedules within the in-flight limit, and copies `own` once the first sends are in flight.
Coroutine exchange_blocks(CollContext& ctx, MessageSchedule outgoing, MessageSchedule incoming, OwnBlock own = {});

}  // namespace weir::coll
