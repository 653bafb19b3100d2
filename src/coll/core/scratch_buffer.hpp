#pragma once

#include <cstddef>

#include "base/memory/alloc_cache.hpp"
#include "coll/core/coll_context.hpp"
#include "p2p/process.hpp"

namespace weir::coll {

/// The longest piece of a vector that is handled at once. Messages of this length need no round trip.
inline constexpr Count segment_bytes = 64 * kib;
/// The most scratch that one routine takes, unless single elements need more.
inline constexpr Count max_scratch_bytes = 192 * kib;

/// How a vector is cut up, so that `slots` segments fit in one routine's scratch.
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

/// Working memory in equal slots, charged to the budget.
class ScratchBuffer {
public:
    class [[nodiscard]] AcquireAwaiter : public CollContext::Awaiter {
    public:
        AcquireAwaiter(CollContext::Awaiter wait, ScratchBuffer& scratch) : Awaiter(wait), scratch_(scratch) {}
        void await_resume() const { scratch_.acquire_now(); }

    private:
        ScratchBuffer& scratch_;
    };

    ScratchBuffer(int slots, Count slot_bytes) : stride_(round_up(slot_bytes, cache_line)) {
        if (__builtin_mul_overflow(slots, stride_, &bytes_)) throw std::bad_alloc();
    }
    ScratchBuffer(const ScratchBuffer&) = delete;
    ScratchBuffer& operator=(const ScratchBuffer&) = delete;
    ~ScratchBuffer() {
        if (memory_ == nullptr) return;
        SmallAllocCache::free(memory_, bytes_);
        p2p::engine().budget().refund(Budget::Use::scratch, bytes_);
    }

    /// Where the budget has no room, the operation waits for its turn in the fixed floor.
    AcquireAwaiter acquire(CollContext& ctx) {
        const bool fits = bytes_ <= negligible_bytes || bytes_ <= p2p::engine().budget().available();
        return {fits ? CollContext::Awaiter(nullptr) : ctx.wait_admitted(bytes_), *this};
    }

    /// For memory that is given back before the routine next waits.
    void acquire_now() {
        if (bytes_ == 0) return;
        memory_ = static_cast<std::byte*>(SmallAllocCache::allocate(bytes_));
        p2p::engine().budget().charge(Budget::Use::scratch, bytes_);
    }

    [[nodiscard]] std::byte* operator[](int slot) const {
        return static_cast<std::byte*>(displaced(memory_, slot * stride_));
    }

private:
    /// No more than the operation's own state.
    static constexpr Count negligible_bytes = 512;

    Count stride_;
    Count bytes_ = 0;
    std::byte* memory_ = nullptr;
};

/// A stretch of a buffer's packed data. It is the buffer's own memory if that is dense, and otherwise `scratch`.
class PackedRange {
public:
    PackedRange(const Buffer& buffer, Count offset, Count max_bytes, std::byte* scratch)
        : buffer_(buffer),
          offset_(offset),
          bytes_(std::min(max_bytes, buffer.bytes() - offset)),
          data_(buffer.dense() ? buffer.data() + offset : scratch) {}

    [[nodiscard]] std::byte* data() const { return data_; }
    [[nodiscard]] Count bytes() const { return bytes_; }
    [[nodiscard]] Buffer packed() const { return datatype::bytes_at(data_, bytes_); }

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
