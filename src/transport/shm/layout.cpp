#include "transport/shm/layout.hpp"

#include <algorithm>
#include <bit>

namespace weir::transport::shm {
namespace {

// A pipeline of copies needs about this much in flight.
constexpr Count largest_inbox = 256 * kib;
// This takes several pushed messages at once.
constexpr Count usual_lane = 512 * kib;
// A payload may have to skip almost its own length at the end of the area.
constexpr Count smallest_area = 2 * common_payload;
// What the rings may take besides their part of the budget.
constexpr Count floor_bytes = 768 * kib;
constexpr Count largest_commons = 4 * mib;
constexpr Count page = 4 * kib;

/// Up to a third of a ring is slots.
Count area_within(Count ring, Count largest_area) {
    const Count bytes = ring * 2 / 3;
    return static_cast<Count>(std::bit_floor<std::uint64_t>(std::clamp(bytes, smallest_area, largest_area)));
}

Count slots_for(Count area_bytes) { return area_bytes == smallest_area ? 128 : area_bytes < largest_inbox ? 256 : 512; }
Count ring_bytes(Count area_bytes) { return slots_for(area_bytes) * cache_line + area_bytes; }

Count shuttle_bytes(Count area_bytes) {
    return std::min(area_bytes / 2, Shuttles::most_per_lane * Ring::piece_bytes(area_bytes));
}
Count whole_lane_bytes(Count area_bytes) { return ring_bytes(area_bytes) + shuttle_bytes(area_bytes); }

}  // namespace

Geometry Geometry::choose(int ranks, Count budget, std::optional<Count> address_space, Count cache_to_outlast) {
    const Count mapped = std::min(48 * mib, address_space.value_or(gib) / 16);
    const Count from_budget = std::min(budget / 4, 8 * mib);
    const Count touched = floor_bytes + from_budget;
    const Count stretch = cache_to_outlast > usual_lane ? 2 : 1;
    const Count for_lanes = (floor_bytes + stretch * from_budget) / 4;
    Geometry geometry{.ranks = ranks};
    geometry.inbox_bytes = area_within(std::min(touched, mapped) / ranks, largest_inbox);
    geometry.lane_bytes = area_within(std::min(for_lanes, mapped / 2) / ranks, stretch * usual_lane);
    const Count spare = (mapped / ranks - ring_bytes(geometry.inbox_bytes)) / whole_lane_bytes(geometry.lane_bytes);
    const Count affordable = for_lanes / whole_lane_bytes(geometry.lane_bytes);
    geometry.lanes =
        static_cast<int>(std::clamp<Count>(std::min({spare, affordable, Count{ranks - 1}}), 0, most_lanes));
    const Count commons = std::min({budget / 8, mapped / 8, largest_commons});
    geometry.commons_bytes = ranks > 2 ? commons / (Commons::lots * page) * (Commons::lots * page) : 0;
    return geometry;
}

Count Geometry::reach(bool crowded) const {
    // A rank reads its own lanes, and may hold one of each peer's.
    const Count lanes_in_reach = lanes > 0 ? lanes + ranks - 1 : 0;
    return ranks * ring_bytes(inbox_bytes) + (crowded ? commons_bytes : lanes_in_reach * whole_lane_bytes(lane_bytes));
}

Layout::Layout(std::byte* base, const Geometry& geometry)
    : base_(base),
      geometry_(geometry),
      waiter_words_(round_up(geometry.ranks, 64) / 64),
      doorbells_(sizeof(Preamble)),
      counters_(doorbells_ + geometry.ranks * Count{sizeof(Doorbell)}),
      waiters_(counters_ + geometry.ranks * (1 + geometry.lanes) * Count{sizeof(RingCounters)}),
      inboxes_(round_up(waiters_ + geometry.ranks * waiter_words_ * Count{sizeof(std::uint64_t)}, page)),
      lanes_(inboxes_ + geometry.ranks * ring_bytes(geometry.inbox_bytes)),
      end_(lanes_ +
           std::max(geometry.ranks * geometry.lanes * whole_lane_bytes(geometry.lane_bytes), geometry.commons_bytes)) {}

Count Layout::total_bytes(const Geometry& geometry) { return Layout(nullptr, geometry).end_; }

Doorbell& Layout::doorbell(int rank) const { return reinterpret_cast<Doorbell*>(base_ + doorbells_)[rank]; }

std::span<std::atomic<std::uint64_t>> Layout::room_waiters(int rank) const {
    auto* words = reinterpret_cast<std::atomic<std::uint64_t>*>(base_ + waiters_);
    return {words + rank * waiter_words_, static_cast<std::size_t>(waiter_words_)};
}

Ring Layout::inbox(int rank) const {
    return ring(rank, inboxes_ + rank * ring_bytes(geometry_.inbox_bytes), geometry_.inbox_bytes);
}

Ring Layout::lane(int rank, int lane) const {
    const Count number = rank * geometry_.lanes + lane;
    const Count bytes = geometry_.lane_bytes;
    Ring found = ring(geometry_.ranks + number, lanes_ + number * whole_lane_bytes(bytes), bytes);
    found.shuttle_count = static_cast<int>(shuttle_bytes(bytes) / Ring::piece_bytes(bytes));
    return found;
}

Commons Layout::commons() const {
    return {preamble().rented_lots, {base_ + lanes_, static_cast<std::size_t>(geometry_.commons_bytes)}};
}

Ring Layout::ring(Count number, Count offset, Count area_bytes) const {
    const Count slots = slots_for(area_bytes);
    return {.counters = reinterpret_cast<RingCounters*>(base_ + counters_) + number,
            .slots = reinterpret_cast<Slot*>(base_ + offset),
            .area = base_ + offset + slots * cache_line,
            .slot_count = static_cast<std::uint32_t>(slots),
            .area_bytes = static_cast<std::uint32_t>(area_bytes)};
}

}  // namespace weir::transport::shm
