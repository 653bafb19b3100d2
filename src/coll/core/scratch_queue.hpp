#pragma once

#include <cstdint>
#include <set>
#include <utility>

#include "base/core/count.hpp"
#include "p2p/progress/idle_tick.hpp"

namespace weir::coll {

class CollContext;

/// An operation's place in the ScratchQueue.
struct Admission {
    enum State : std::uint8_t {
        none,
        /// Its team has an older nonblocking operation.
        blocked,
        waiting,
        // Why it was admitted.
        by_priority,
        by_demand,
        by_time,
    };

    State state = none;
    Count bytes = 0;
    /// The latest message that has come for it, and when that was noticed.
    const void* message = nullptr;
    os::Nanoseconds demanded_at = 0;
};

/// Lets nonblocking and persistent collectives take scratch that the budget has no room for, a few at a time.
///
/// Ranks may start operations in different orders, so they go by a priority that all ranks compute alike. An operation
/// that outranks all admitted ones is always admitted, so the first of those that all ranks have started runs on all
/// of them. A rank may also wait for one operation before it starts another. For that case more are admitted while
/// none ends: those for which there is a demand soon, the latest demand first, and any others slowly.
class ScratchQueue final : p2p::DeferredWork, p2p::Task {
public:
    [[nodiscard]] static ScratchQueue& instance();

    void enter(CollContext& ctx, Count bytes);
    /// For an operation that was `blocked`.
    void on_oldest(CollContext& ctx) noexcept;
    void leave(CollContext& ctx) noexcept;

private:
    /// Highest priority first.
    using Entry = std::pair<std::uint64_t, CollContext*>;
    using Entries = std::set<Entry>;

    [[nodiscard]] static Entry entry_of(CollContext& ctx);
    [[nodiscard]] bool fits(Count bytes) const;
    void admit(CollContext& ctx, Admission::State reason) noexcept;
    [[nodiscard]] CollContext* find_demanded(p2p::Awaited awaits, os::Nanoseconds now);

    void run() noexcept override;
    void on_tick(p2p::IdleTick& tick) override;
    void on_collective_awaited(const p2p::Envelope& envelope) override;
    void on_standstill(p2p::Awaited awaited) override;

    Entries blocked_;
    Entries waiting_;
    Entries admitted_;
    /// Of the admitted ones: what those by priority take, and how many there are of the others.
    Count floor_bytes_ = 0;
    int by_demand_ = 0;
    int by_time_ = 0;
    /// A demand is fresh if it came after the last end but one. It is then likely to be what a rank does next.
    os::Nanoseconds last_end_ = 0;
    os::Nanoseconds fresh_since_ = 0;
    /// How many were admitted for a demand since an operation last ended.
    int demand_streak_ = 0;
    /// How many the next standstill admits with no demand. It doubles until an operation ends.
    int standstill_batch_ = 0;
    /// The first idle turn since an operation was admitted or ended, or zero.
    os::Nanoseconds stalled_since_ = 0;
    os::Nanoseconds last_search_ = 0;
};

}  // namespace weir::coll
