#pragma once

#include <optional>

#include "base/os.hpp"
#include "transport/commons.hpp"
#include "transport/shm/bell.hpp"
#include "transport/shm/joint_read.hpp"
#include "transport/shm/ring.hpp"

namespace weir::transport::shm {

/// The sizes of the rings. Each rank has an inbox, which all may write to, and a few lanes, each of which is taken
/// by one peer that sends a lot.
struct Geometry {
    static constexpr int most_lanes = 8;

    int ranks = 0;
    int lanes = 0;
    Count inbox_bytes = 0;
    Count lane_bytes = 0;
    Count commons_bytes = 0;

    /// Rings shrink as ranks get more, so that they take a small part of the budget and of the address space.
    /// Lanes are twice as long if the usual one would fit into `cache_to_outlast` with room to spare.
    static Geometry choose(int ranks, Count budget, std::optional<Count> address_space, Count cache_to_outlast = 0);

    /// The most memory that one rank can come to touch. A crowded host uses the commons, and any other the lanes.
    [[nodiscard]] Count reach(bool crowded) const;
};

/// The head of a host's segment.
struct alignas(apart) Preamble {
    /// A random word, by which the ranks know that they attached the right segment.
    std::uint64_t identity;
    Geometry geometry;
    /// From WEIR_CORES, or else zero.
    int cores_by_setting;
    /// From the cgroup, or else zero.
    int cores_by_quota;
    std::atomic<int> attached;
    std::atomic<std::uint64_t> rented_lots;
    /// By how much the ranks' budgets have grown, in sum.
    std::atomic<Count> budget_growth;
    /// The union of the ranks' affinity masks.
    std::array<std::atomic<std::uint64_t>, 128> usable_cores;
};

/// What others need to know of a rank. It is seldom written, so reading it is cheap.
struct alignas(apart) Doorbell {
    std::atomic<std::uint32_t> asleep;
    /// Whether a bit in the rank's `room_waiters` may be set.
    std::atomic<std::uint32_t> room_wanted;
    std::atomic<std::int32_t> lanes_taken;
    /// Zero unless the rank has attached.
    std::int32_t pid;
    /// The name of its Bell, if it sleeps on sockets.
    std::atomic<std::uint32_t> bell;
    /// One more than the place of the latest rank that wants help with its `joint_read`, or zero.
    std::atomic<std::uint32_t> inviter;
    std::uint64_t greeting;
    /// About when the rank last gave up its core in a wait.
    std::atomic<os::Nanoseconds> yielded_at;
    JointRead joint_read;

    /// Wakes the rank if it sleeps. While it does not, this reads one line that is in the caller's cache.
    void ring() {
        if (asleep.load(std::memory_order_relaxed) != 0 && asleep.exchange(0) != 0) wake();
    }

private:
    [[gnu::noinline]] void wake() {
        os::wake_all(asleep);
        if (const std::uint32_t name = bell.load(); name != 0) Bell::ring(name);
    }
};

/// Senders that are no rank: of a frame that opens the lane in its header, and of one that was already handed over.
inline constexpr std::uint16_t lane_opener = 0xfffe;
inline constexpr std::uint16_t handed_over = 0xffff;

/// Finds things in a host's segment, which holds no pointers.
class Layout {
public:
    Layout(std::byte* base, const Geometry& geometry);

    [[nodiscard]] static Count total_bytes(const Geometry& geometry);

    [[nodiscard]] Preamble& preamble() const { return *reinterpret_cast<Preamble*>(base_); }
    [[nodiscard]] const Geometry& geometry() const { return geometry_; }
    [[nodiscard]] Doorbell& doorbell(int rank) const;
    /// One bit for each rank that sleeps until there is room in a ring of `rank`.
    [[nodiscard]] std::span<std::atomic<std::uint64_t>> room_waiters(int rank) const;
    [[nodiscard]] Ring inbox(int rank) const;
    [[nodiscard]] Ring lane(int rank, int lane) const;
    [[nodiscard]] Commons commons() const;

private:
    [[nodiscard]] Ring ring(Count number, Count offset, Count area_bytes) const;

    std::byte* base_;
    Geometry geometry_;
    Count waiter_words_;
    // Where each part starts.
    Count doorbells_;
    Count counters_;
    Count waiters_;
    Count inboxes_;
    /// The commons lie here too, since no host uses both.
    Count lanes_;
    Count end_;
};

}  // namespace weir::transport::shm
