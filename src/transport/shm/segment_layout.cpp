#include "transport/shm/segment_layout.hpp"

#include <algorithm>
#include <bit>

namespace weir::transport::shm {
namespace {

// A pipeline of copies needs about this much in flight.
constexpr Count max_inbox = 256 * kib;
// A pair ring of this size holds several eager messages at once.
constexpr Count usual_pair_bytes = 512 * kib;
// A payload may have to skip almost its own length at the end of the area.
constexpr Count min_area = 2 * common_payload;
// The memory that the rings may take besides their part of the budget.
constexpr Count floor_bytes = 768 * kib;
constexpr Count max_block_pool = 4 * mib;
constexpr Count page = 4 * kib;

/// The largest area for a ring of about `ring` bytes, of which up to a third is slots.
Count area_within(Count ring, Count max_area) {
    const Count bytes = ring * 2 / 3;
    return static_cast<Count>(std::bit_floor<std::uint64_t>(std::clamp(bytes, min_area, max_area)));
}

Count slots_for(Count area_bytes) { return area_bytes == min_area ? 128 : area_bytes < max_inbox ? 256 : 512; }
Count ring_bytes(Count area_bytes) { return slots_for(area_bytes) * cache_line + area_bytes; }

Count reply_bytes(Count area_bytes) {
    return std::min(area_bytes / 2, ReplyBuffers::max_per_ring * Ring::piece_bytes(area_bytes));
}
Count pair_total_bytes(Count area_bytes) { return ring_bytes(area_bytes) + reply_bytes(area_bytes); }

}  // namespace

Geometry Geometry::choose(int ranks, Count budget, std::optional<Count> address_space, Count l2_to_outgrow) {
    const Count max_mapped = std::min(48 * mib, address_space.value_or(gib) / 16);
    const Count from_budget = std::min(budget / 4, 8 * mib);
    const Count max_touched = floor_bytes + from_budget;
    const Count scale = l2_to_outgrow > usual_pair_bytes ? 2 : 1;
    const Count for_pairs = (floor_bytes + scale * from_budget) / 4;
    Geometry geometry{.ranks = ranks};
    geometry.inbox_bytes = area_within(std::min(max_touched, max_mapped) / ranks, max_inbox);
    geometry.pair_bytes = area_within(std::min(for_pairs, max_mapped / 2) / ranks, scale * usual_pair_bytes);
    const Count spare = (max_mapped / ranks - ring_bytes(geometry.inbox_bytes)) / pair_total_bytes(geometry.pair_bytes);
    const Count affordable = for_pairs / pair_total_bytes(geometry.pair_bytes);
    geometry.pair_rings =
        static_cast<int>(std::clamp<Count>(std::min({spare, affordable, Count{ranks - 1}}), 0, max_pair_rings));
    const Count block_pool = std::min({budget / 8, max_mapped / 8, max_block_pool});
    geometry.block_pool_bytes =
        ranks > 2 ? block_pool / (BlockPool::block_count * page) * (BlockPool::block_count * page) : 0;
    return geometry;
}

Count Geometry::touched_bytes(bool oversubscribed) const {
    // A rank reads its own pair rings, and may write to one pair ring of each peer.
    const Count pairs_touched = pair_rings > 0 ? pair_rings + ranks - 1 : 0;
    return ranks * ring_bytes(inbox_bytes) +
           (oversubscribed ? block_pool_bytes : pairs_touched * pair_total_bytes(pair_bytes));
}

SegmentLayout::SegmentLayout(std::byte* base, const Geometry& geometry)
    : base_(base),
      geometry_(geometry),
      waiter_words_(round_up(geometry.ranks, 64) / 64),
      controls_(sizeof(SegmentHeader)),
      counters_(controls_ + geometry.ranks * Count{sizeof(RankControl)}),
      waiters_(counters_ + geometry.ranks * (1 + geometry.pair_rings) * Count{sizeof(RingCounters)}),
      inboxes_(round_up(waiters_ + geometry.ranks * waiter_words_ * Count{sizeof(std::uint64_t)}, page)),
      pair_rings_(inboxes_ + geometry.ranks * ring_bytes(geometry.inbox_bytes)),
      end_(pair_rings_ + std::max(geometry.ranks * geometry.pair_rings * pair_total_bytes(geometry.pair_bytes),
                                  geometry.block_pool_bytes)) {}

RankControl& SegmentLayout::control(int local_rank) const {
    return reinterpret_cast<RankControl*>(base_ + controls_)[local_rank];
}

std::span<std::atomic<std::uint64_t>> SegmentLayout::room_waiters(int local_rank) const {
    auto* words = reinterpret_cast<std::atomic<std::uint64_t>*>(base_ + waiters_);
    return {words + local_rank * waiter_words_, static_cast<std::size_t>(waiter_words_)};
}

Ring SegmentLayout::inbox(int local_rank) const {
    return ring(local_rank, inboxes_ + local_rank * ring_bytes(geometry_.inbox_bytes), geometry_.inbox_bytes);
}

Ring SegmentLayout::pair_ring(int local_rank, int index) const {
    const Count number = local_rank * geometry_.pair_rings + index;
    const Count bytes = geometry_.pair_bytes;
    Ring found = ring(geometry_.ranks + number, pair_rings_ + number * pair_total_bytes(bytes), bytes);
    found.reply_count = static_cast<int>(reply_bytes(bytes) / Ring::piece_bytes(bytes));
    return found;
}

BlockPool SegmentLayout::block_pool() const {
    return {header().used_blocks, {base_ + pair_rings_, static_cast<std::size_t>(geometry_.block_pool_bytes)}};
}

Ring SegmentLayout::ring(Count number, Count offset, Count area_bytes) const {
    const Count slots = slots_for(area_bytes);
    return {.counters = reinterpret_cast<RingCounters*>(base_ + counters_) + number,
            .slots = reinterpret_cast<RingSlot*>(base_ + offset),
            .area = base_ + offset + slots * cache_line,
            .slot_count = static_cast<std::uint32_t>(slots),
            .area_bytes = static_cast<std::uint32_t>(area_bytes)};
}

}  // namespace weir::transport::shm
