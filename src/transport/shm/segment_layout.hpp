#pragma once

#include <optional>

#include "base/cpu/topology.hpp"
#include "base/os/os.hpp"
#include "transport/block_pool.hpp"
#include "transport/shm/queue/ring.hpp"
#include "transport/shm/single_copy/cooperative_cma.hpp"
#include "transport/shm/wakeup_socket.hpp"

namespace weir::transport::shm {

/// The sizes of the rings. Each rank has an inbox, which all may write to, and a few lanes, each of which is taken
/// by one peer that sends a lot.
struct Geometry {
    static constexpr int max_pair_rings = 8;

    int ranks = 0;
    int pair_rings = 0;
    Count inbox_bytes = 0;
    Count pair_bytes = 0;
    Count block_pool_bytes = 0;

    /// Rings shrink as ranks get more, so that they take a small part of the budget and of the address space.
    /// Lanes are twice as long if the usual one would fit into `cache_to_exceed` with room to spare.
    static Geometry choose(int ranks, Count budget, std::optional<Count> address_space, Count cache_to_exceed = 0);

    /// The most memory that one rank can come to touch. A crowded host uses the commons, and any other the lanes.
    [[nodiscard]] Count touched_bytes(bool oversubscribed) const;
};

/// The head of a host's segment.
struct alignas(cache_line_pair) SegmentHeader {
    /// A random word, by which the ranks know that they attached the right segment.
    std::uint64_t identity;
    Geometry geometry;
    /// From WEIR_CORES, or else zero.
    int cores_by_setting;
    /// From the cgroup, or else zero.
    int cores_by_quota;
    std::atomic<int> joined;
    std::atomic<std::uint64_t> used_blocks;
    /// By how much the ranks' budgets have grown, in sum.
    std::atomic<Count> budget_growth;
    /// The union of the ranks' affinity masks.
    std::array<std::atomic<std::uint64_t>, cpu::CpuSet::max_cpus / 64> usable_cores;
};

/// What others need to know of a rank. It is seldom written, so reading it is cheap.
struct alignas(cache_line_pair) RankControl {
    std::atomic<std::uint32_t> asleep;
    /// Whether a bit in the rank's `room_waiters` may be set.
    std::atomic<std::uint32_t> room_wanted;
    std::atomic<std::int32_t> pair_rings_taken;
    /// Zero unless the rank has attached.
    std::int32_t pid;
    /// The name of its WakeupSocket, if it sleeps on sockets.
    std::atomic<std::uint32_t> wakeup_name;
    /// One more than the place of the latest rank that wants help with its `cma`, or zero.
    std::atomic<std::uint32_t> help_requester;
    std::uint64_t initial_credit;
    /// About when the rank last gave up its core in a wait.
    std::atomic<os::Nanoseconds> yielded_at;
    CooperativeCma cma;

    /// Wakes the rank if it sleeps. While it does not, this reads one line that is in the caller's cache.
    void notify() {
        if (asleep.load(std::memory_order_relaxed) != 0 && asleep.exchange(0) != 0) wake();
    }

private:
    [[gnu::noinline]] void wake() {
        os::futex_wake_all(asleep);
        if (const std::uint32_t name = wakeup_name.load(); name != 0) WakeupSocket::notify(name);
    }
};

/// Senders that are no rank: of a frame that opens the lane in its header, and of one that was already handed over.
inline constexpr std::uint16_t opener_sender = 0xfffe;
inline constexpr std::uint16_t delivered_sender = 0xffff;

/// Finds things in a host's segment, which holds no pointers.
class SegmentLayout {
public:
    SegmentLayout(std::byte* base, const Geometry& geometry);

    [[nodiscard]] static Count total_bytes(const Geometry& geometry) { return SegmentLayout(nullptr, geometry).end_; }

    [[nodiscard]] SegmentHeader& header() const { return *reinterpret_cast<SegmentHeader*>(base_); }
    [[nodiscard]] const Geometry& geometry() const { return geometry_; }
    [[nodiscard]] RankControl& control(int local_rank) const;
    /// One bit for each rank that sleeps until there is room in a ring of `rank`.
    [[nodiscard]] std::span<std::atomic<std::uint64_t>> room_waiters(int local_rank) const;
    [[nodiscard]] Ring inbox(int local_rank) const;
    [[nodiscard]] Ring pair_ring(int local_rank, int index) const;
    [[nodiscard]] BlockPool block_pool() const;

private:
    [[nodiscard]] Ring ring(Count number, Count offset, Count area_bytes) const;

    std::byte* base_;
    Geometry geometry_;
    Count waiter_words_;
    // Where each part starts.
    Count controls_;
    Count counters_;
    Count waiters_;
    Count inboxes_;
    /// The commons lie here too, since no host uses both.
    Count pair_rings_;
    Count end_;
};

}  // namespace weir::transport::shm
