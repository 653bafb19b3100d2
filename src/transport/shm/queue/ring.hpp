#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "base/os/os.hpp"
#include "transport/channel.hpp"
#include "transport/shm/queue/reply_buffers.hpp"

// A lock-free ring that carries frames to one consumer, from many producers (an inbox) or one (a pair ring). Each frame
// takes a slot of one cache line. A longer payload goes to a reply buffer or to a separate circular area, so stale
// payload can never imitate the mark that publishes a slot. tests/models/ring.pml models the inbox.
namespace weir::transport::shm {

/// The alignment that avoids false sharing: processors fetch cache lines in pairs.
inline constexpr std::size_t cache_line_pair = 2 * cache_line;

struct alignas(cache_line) RingSlot {
    static constexpr Count inline_bytes = 40;

    /// Locates a payload that does not fit in the slot.
    struct PayloadRef {
        /// The start in the area, in bytes since the ring began. For a payload in a reply buffer, start + footprint is
        /// the current byte position, so `release` frees nothing of the area.
        std::uint32_t start;
        /// The reply buffer's distance from the slot, or zero for a payload in the area.
        std::int32_t reply_buffer;
    };

    /// Null unless the payload is in a reply buffer.
    [[nodiscard]] std::byte* reply_buffer() const {
        if (bytes <= inline_bytes || payload_ref.reply_buffer == 0) return nullptr;
        return reinterpret_cast<std::byte*>(reinterpret_cast<std::intptr_t>(this) + payload_ref.reply_buffer);
    }

    /// Publishes the frame: the slot's number plus one, stored last and with release.
    std::atomic<std::uint32_t> mark;
    std::uint16_t sender;
    std::uint16_t bytes;
    Header header;
    union {
        std::array<std::byte, inline_bytes> payload;
        PayloadRef payload_ref;
    };
};
static_assert(sizeof(RingSlot) == cache_line);

/// Counts of slots and of bytes since the ring began. They wrap, so only differences mean anything.
struct alignas(8) RingPosition {
    std::uint32_t slot;
    std::uint32_t byte;
};

struct RingCounters {
    /// The producers of an inbox share these two positions. A single producer keeps them in its Producer.
    alignas(cache_line_pair) std::atomic<RingPosition> reserved;
    std::atomic<RingPosition> consumed_cache;
    alignas(cache_line_pair) std::atomic<RingPosition> consumed;
};

/// One process's view of a ring in shared memory, which starts zeroed. Both sizes are powers of two.
struct Ring {
    RingCounters* counters = nullptr;
    RingSlot* slots = nullptr;
    std::byte* area = nullptr;
    std::uint32_t slot_count = 0;
    std::uint32_t area_bytes = 0;
    /// The number of reply buffers, which follow a pair ring's area.
    int reply_count = 0;
    /// Whether the pages of the area and the reply buffers are still to be prefaulted, once a payload needs them.
    bool area_needs_prefault = false;

    /// Prefaulting pages in one call costs less than a fault for each. A ring of short frames never needs its area.
    void prefault_whole() const;
    void prefault_slots();
    void prefault_area();

    /// The longest payload of a frame, which is also the size of a reply buffer.
    [[nodiscard]] static constexpr Count piece_bytes(Count area_bytes) {
        return std::clamp(area_bytes / 4, common_payload, 32 * kib);
    }
    [[nodiscard]] std::byte* reply_buffer(int number) const {
        return area + area_bytes + number * piece_bytes(area_bytes);
    }
    [[nodiscard]] RingSlot& slot(std::uint32_t number) const { return slots[number & (slot_count - 1)]; }
    [[nodiscard]] std::byte* byte(std::uint32_t number) const { return area + (number & (area_bytes - 1)); }
    [[nodiscard]] static std::uint32_t footprint(Count bytes) { return (bytes + cache_line - 1) & -cache_line; }
};

/// The writing end of a ring: `reserve`, fill in the payload, then `commit`.
class Producer {
public:
    /// A producer among many, which reserves by compare-and-swap.
    explicit Producer(const Ring& ring) : ring_(ring) {}
    /// The ring's only producer. Adds the ring's reply buffers to those that this rank holds for the consumer.
    Producer(const Ring& ring, ReplyBuffers& reply_buffers) : ring_(ring), reply_buffers_(&reply_buffers) {
        for (int number = 0; number < ring.reply_count; ++number) reply_buffers.add(ring.reply_buffer(number));
    }

    [[nodiscard]] const Ring& ring() const { return ring_; }
    [[nodiscard]] bool in_reply_buffer() const { return reply_buffer_ != nullptr; }

    /// Null while the ring is full.
    [[nodiscard]] std::byte* reserve(Count bytes, bool may_use_reply_buffer = true) {
        if (shared()) return reserve_shared(bytes);
        if (bytes > RingSlot::inline_bytes) {
            if (ring_.area_needs_prefault) ring_.prefault_area();
            if (may_use_reply_buffer && !reply_buffers_->empty()) return reserve_reply_buffer(bytes);
        }
        const RingPosition end = end_of_frame(reserved_, bytes);
        return fits(end) ? take(end, bytes) : nullptr;
    }

    /// Publishes the reserved frame. The slot is written in one go, because the consumer may be polling its line.
    void commit(std::uint16_t sender, Header header) {
        RingSlot& slot = ring_.slot(reserved_.slot - 1);
        slot.sender = sender;
        slot.bytes = bytes_;
        slot.header = header;
        if (bytes_ > RingSlot::inline_bytes) {
            const std::ptrdiff_t distance =
                reply_buffer_ != nullptr ? reply_buffer_ - reinterpret_cast<std::byte*>(&slot) : 0;
            slot.payload_ref = {reserved_.byte - Ring::footprint(bytes_), static_cast<std::int32_t>(distance)};
        }
        slot.mark.store(reserved_.slot, std::memory_order_release);
        if (!shared()) prepare_for_next();
    }

    /// The fast path, for a short payload on a pair ring. False if the frame needs `reserve` and `commit`.
    [[nodiscard]] bool try_write_slot(std::uint16_t sender, Header header, std::span<const std::byte> payload) {
        const std::uint32_t number = reserved_.slot;
        if (shared() || payload.size() > max_fast_bytes || number - consumed_.slot >= ring_.slot_count) return false;
        RingSlot& slot = ring_.slot(reserved_.slot++);
        RingSlot& later = ring_.slot(number + 1 + slots_ahead);
        copy_bytes(payload, slot.payload.data());
        slot.sender = sender;
        slot.bytes = payload.size();
        slot.header.first = header.first;
        slot.header.second = header.second;
        slot.mark.store(number + 1, std::memory_order_release);
        os::prefetch_for_writing(&later);
        return true;
    }

    [[nodiscard]] bool has_room(std::uint32_t slots, std::uint32_t bytes) {
        const RingPosition start = shared() ? shared_position() : reserved_;
        return fits({start.slot + slots, start.byte + bytes});
    }

private:
    static constexpr std::uint32_t slots_ahead = 8;
    /// Less than a slot holds, since `copy_bytes` makes a call for a longer payload.
    static constexpr std::size_t max_fast_bytes = 32;

    [[nodiscard]] bool shared() const { return reply_buffers_ == nullptr; }

    /// Prefetches for writing the lines that a similar frame will need, which the consumer's cache holds from the last
    /// lap. The very next slots are left alone, since the consumer is about to poll them.
    void prepare_for_next() const {
        constexpr Count max_bytes = 4 * kib;
        os::prefetch_for_writing(&ring_.slot(reserved_.slot + slots_ahead));
        if (bytes_ <= RingSlot::inline_bytes || bytes_ >= max_bytes || reply_buffer_ != nullptr) return;
        for (std::uint32_t at = 0; at < bytes_; at += cache_line)
            os::prefetch_for_writing(ring_.byte(reserved_.byte + at));
    }

    /// A payload never wraps around: it skips what is left of the area.
    [[nodiscard]] RingPosition end_of_frame(RingPosition start, Count bytes) const {
        if (bytes <= RingSlot::inline_bytes) return {start.slot + 1, start.byte};
        const std::uint32_t length = Ring::footprint(bytes);
        const std::uint32_t left = ring_.area_bytes - (start.byte & (ring_.area_bytes - 1));
        return {start.slot + 1, start.byte + (length > left ? left : 0) + length};
    }

    [[nodiscard]] bool fits_cached(RingPosition end) const {
        return end.slot - consumed_.slot <= ring_.slot_count && end.byte - consumed_.byte <= ring_.area_bytes;
    }

    /// Reads the consumer's position only when the ring seems full, so that its line stays in the consumer's cache.
    [[nodiscard]] bool fits(RingPosition end) {
        if (fits_cached(end)) return true;
        consumed_ = ring_.counters->consumed.load(std::memory_order_acquire);
        if (!fits_cached(end)) return false;
        if (shared()) ring_.counters->consumed_cache.store(consumed_, std::memory_order_release);
        return true;
    }

    RingPosition shared_position() {
        consumed_ = ring_.counters->consumed_cache.load(std::memory_order_acquire);
        return ring_.counters->reserved.load(std::memory_order_relaxed);
    }

    [[nodiscard]] std::byte* reserve_shared(Count bytes) {
        while (true) {
            RingPosition start = shared_position();
            const RingPosition end = end_of_frame(start, bytes);
            if (!fits(end)) return nullptr;
            if (ring_.counters->reserved.compare_exchange_weak(start, end, std::memory_order_relaxed)) {
                return take(end, bytes);
            }
        }
    }

    [[nodiscard]] std::byte* reserve_reply_buffer(Count bytes) {
        const RingPosition end{reserved_.slot + 1, reserved_.byte};
        if (!fits(end)) return nullptr;
        reserved_ = end;
        bytes_ = bytes;
        return reply_buffer_ = reply_buffers_->take();
    }

    std::byte* take(RingPosition end, Count bytes) {
        reserved_ = end;
        bytes_ = bytes;
        reply_buffer_ = nullptr;
        if (bytes <= RingSlot::inline_bytes) return ring_.slot(end.slot - 1).payload.data();
        return ring_.byte(end.byte - Ring::footprint(bytes));
    }

    Ring ring_;
    RingPosition reserved_{};
    RingPosition consumed_{};
    std::uint16_t bytes_ = 0;
    ReplyBuffers* reply_buffers_ = nullptr;
    std::byte* reply_buffer_ = nullptr;
};

/// The reading end of a ring: `oldest`, read the payload, then `release`.
class Consumer {
public:
    Consumer() = default;
    explicit Consumer(const Ring& ring) : ring_(ring) {}

    /// Null until the oldest frame is published.
    [[nodiscard]] RingSlot* oldest() const { return published(next_.slot); }

    [[nodiscard, gnu::always_inline]] std::span<const std::byte> payload(const RingSlot& slot) const {
        if (slot.bytes <= RingSlot::inline_bytes) return {slot.payload.data(), slot.bytes};
        return {slot.reply_buffer() != nullptr ? slot.reply_buffer() : ring_.byte(slot.payload_ref.start), slot.bytes};
    }

    /// Prefetches the oldest frame's payload, and the slots that a producer which runs ahead has written. `batched`
    /// counts the frames already taken in this batch: the more, the further ahead the producer is assumed to be.
    [[gnu::always_inline]] void read_ahead(const RingSlot& oldest, std::uint32_t batched = 0) {
        constexpr std::uint32_t min_slots = 4;
        constexpr std::uint32_t max_extra_slots = 8;
        if (batched > max_extra_slots) {
            __builtin_prefetch(&ring_.slot(next_.slot + min_slots + max_extra_slots));
        } else {
            __builtin_prefetch(&ring_.slot(next_.slot + min_slots + batched));
            if (batched > 0) __builtin_prefetch(&ring_.slot(next_.slot + min_slots + batched - 1));
        }
        if (oldest.bytes > RingSlot::inline_bytes) fetch_payload(oldest);
    }

    /// Returns the oldest frame's slot and payload space to the producers.
    void release(const RingSlot& oldest) {
        // Computed in registers: loading both halves after a store to one of them would stall until the store is done.
        const bool in_slot = oldest.bytes <= RingSlot::inline_bytes;
        const RingPosition next{next_.slot + 1,
                                in_slot ? next_.byte : oldest.payload_ref.start + Ring::footprint(oldest.bytes)};
        next_ = next;
        ring_.counters->consumed.store(next, std::memory_order_release);
    }

    /// For an inbox: if the ring is empty, makes the next payload start at the start of the area. Those lines are the
    /// likeliest to be in a cache still.
    void rewind() {
        constexpr std::uint32_t min_bytes = 4 * kib;
        if ((next_.byte & (ring_.area_bytes - 1)) < min_bytes) return;
        RingPosition empty = next_;
        const RingPosition start{next_.slot, (next_.byte | (ring_.area_bytes - 1)) + 1};
        if (!ring_.counters->reserved.compare_exchange_strong(empty, start, std::memory_order_relaxed)) return;
        next_ = start;
        ring_.counters->consumed.store(start, std::memory_order_release);
        ring_.counters->consumed_cache.store(start, std::memory_order_release);
    }

    /// The earliest published frame whose sender is not `ignored`, even if slots before it are only reserved. So a
    /// producer that was descheduled in mid-frame does not hold up the other producers.
    [[nodiscard]] RingSlot* earliest_published(std::uint16_t ignored) const {
        std::uint32_t end = ring_.counters->reserved.load(std::memory_order_relaxed).slot;
        RingSlot* found = nullptr;
        // The search restarts after each hit, since that frame's sender may have published an earlier slot meanwhile.
        for (std::uint32_t number = next_.slot; static_cast<std::int32_t>(end - number) > 0;) {
            RingSlot* slot = published(number);
            if (slot == nullptr || slot->sender == ignored) {
                ++number;
                continue;
            }
            found = slot;
            end = number;
            number = next_.slot;
        }
        return found;
    }

private:
    void fetch_payload(const RingSlot& oldest) {
        if (ring_.area_needs_prefault) ring_.prefault_area();
        // A longer payload arrives sooner if it is left to the hardware prefetcher.
        if (oldest.bytes > 4 * kib) return;
        const std::byte* start = payload(oldest).data();
        const std::uint32_t bytes = oldest.bytes;
        if (oldest.reply_buffer() != nullptr) {
            // After a read, some processors leave the producer a copy of the line, which the reply must invalidate.
            for (std::uint32_t at = 0; at < bytes; at += cache_line) os::prefetch_for_writing(start + at);
        } else {
            for (std::uint32_t at = 0; at < bytes; at += cache_line) __builtin_prefetch(start + at, 0, 2);
        }
    }

    [[nodiscard]] RingSlot* published(std::uint32_t number) const {
        RingSlot& slot = ring_.slot(number);
        return slot.mark.load(std::memory_order_acquire) == number + 1 ? &slot : nullptr;
    }

    Ring ring_;
    RingPosition next_{};
};

}  // namespace weir::transport::shm
