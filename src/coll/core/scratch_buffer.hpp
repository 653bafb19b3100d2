#pragma once

#include "base/memory/alloc_cache.hpp"
#include "coll/core/coll_context.hpp"

namespace weir::coll {

/// The longest piece of a vector that is handled at once. Messages of this length need no round trip.
inline constexpr Count segment_bytes = 64 * kib;
/// The most scratch that one coroutine takes, unless single elements need more.
inline constexpr Count max_scratch_bytes = 192 * kib;

/// How a vector is cut up, so that `slots` segments fit in one coroutine's scratch.
struct SegmentSize {
    SegmentSize(const Buffer& vector, int slots) : count(vector.count), bytes(vector.bytes()) {
        if (bytes <= segment_bytes && bytes * slots <= max_scratch_bytes) return;
        const Count limit = std::min(segment_bytes, max_scratch_bytes / slots / kib * kib);
        count = std::max<Count>(1, limit / vector.type->size());
        bytes = count * vector.type->size();
    }

    Count count;
    Count bytes;
};

/// Working memory in equal slots, charged to the budget. Coroutines that keep it across a wait use `acquire_scratch`.
class ScratchBuffer {
public:
    struct Size {
        Size(int slots, Count slot_bytes) : stride(round_up(slot_bytes, cache_line)) {
            if (__builtin_mul_overflow(slots, stride, &bytes)) throw std::bad_alloc();
        }

        Count stride;
        Count bytes = 0;
    };

    ScratchBuffer(Budget& budget, Size size)
        : stride_(size.stride),
          memory_(size.bytes > 0 ? SmallAllocCache::allocate(size.bytes) : nullptr),
          charge_(budget, Budget::Use::scratch, size.bytes) {}
    ~ScratchBuffer() {
        if (memory_ != nullptr) SmallAllocCache::free(memory_, charge_.bytes());
    }

    [[nodiscard]] std::byte* operator[](int slot) const {
        return static_cast<std::byte*>(displaced(memory_, slot * stride_));
    }

private:
    Count stride_;
    void* memory_;
    BudgetCharge charge_;
};

struct [[nodiscard]] ScratchAwaiter : CollContext::Awaiter {
    [[nodiscard]] ScratchBuffer await_resume() const { return {*budget, size}; }

    Budget* budget;
    ScratchBuffer::Size size;
};

/// Awaiting this gives a ScratchBuffer. If the budget has no room, the operation first waits in the ScratchQueue.
inline ScratchAwaiter acquire_scratch(CollContext& ctx, int slots, Count slot_bytes) {
    constexpr Count negligible_bytes = 512;  // No more than the operation's own state.
    const ScratchBuffer::Size size(slots, slot_bytes);
    Budget& budget = ctx.engine().budget();
    const bool fits = size.bytes <= negligible_bytes || size.bytes <= budget.available();
    return {fits ? CollContext::Awaiter(nullptr) : ctx.wait_admitted(size.bytes), &budget, size};
}

/// A range of a buffer's packed data: the buffer's own memory if the buffer is dense, and otherwise `scratch`, which
/// `load` packs and `store` unpacks.
class PackedRange {
public:
    PackedRange(const Buffer& buffer, Count offset, Count max_bytes, std::byte* scratch)
        : buffer_(buffer),
          offset_(offset),
          bytes_(std::min(max_bytes, buffer.bytes() - offset)),
          data_(buffer.dense() ? buffer.data() + offset : scratch) {}

    [[nodiscard]] std::byte* data() const { return data_; }
    [[nodiscard]] Count bytes() const { return bytes_; }
    [[nodiscard]] Buffer packed() const { return bytes_at(data_, bytes_); }

    void load() const {
        if (!buffer_.dense()) datatype::pack(buffer_, offset_, {data_, static_cast<std::size_t>(bytes_)});
    }
    void store() const {
        if (!buffer_.dense()) datatype::unpack({data_, static_cast<std::size_t>(bytes_)}, buffer_, offset_);
    }

private:
    Buffer buffer_;
    Count offset_;
    Count bytes_;
    std::byte* data_;
};

}  // namespace weir::coll
