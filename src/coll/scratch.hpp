#pragma once

#include <cstddef>

#include "base/recycler.hpp"
#include "coll/channel.hpp"
#include "p2p/runtime.hpp"

namespace weir::coll {

/// The longest piece of a vector that is handled at once. Messages of this length need no round trip.
inline constexpr Count segment_bytes = 64 * kib;
/// The most scratch that one routine takes, unless single elements need more.
inline constexpr Count most_scratch_bytes = 192 * kib;

/// How a vector is cut up, so that `slots` segments fit in one routine's scratch.
struct Segments {
    Segments(const Buffer& vector, int slots) : count(vector.count), bytes(vector.bytes()) {
        if (bytes <= segment_bytes && bytes * slots <= most_scratch_bytes) return;
        const Count most = std::min(segment_bytes, most_scratch_bytes / slots / kib * kib);
        count = std::max<Count>(1, most / vector.type->size());
        bytes = count * vector.type->size();
    }

    Count count;
    Count bytes;
};

/// Working memory in equal slots, charged to the budget.
class Scratch {
public:
    class [[nodiscard]] Taking : public Channel::Wait {
    public:
        Taking(Channel::Wait wait, Scratch& scratch) : Wait(wait), scratch_(scratch) {}
        void await_resume() const { scratch_.take_now(); }

    private:
        Scratch& scratch_;
    };

    Scratch(int slots, Count slot_bytes) : stride_(round_up(slot_bytes, cache_line)) {
        if (__builtin_mul_overflow(slots, stride_, &bytes_)) throw std::bad_alloc();
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        if (memory_ == nullptr) return;
        Recycler::free(memory_, bytes_);
        p2p::engine().budget().refund(Budget::Use::scratch, bytes_);
    }

    /// Where the budget has no room, the operation waits for its turn in the fixed floor.
    Taking take(Channel& channel) {
        const bool fits = bytes_ <= negligible_bytes || bytes_ <= p2p::engine().budget().available();
        return {fits ? Channel::Wait(nullptr) : channel.admitted(bytes_), *this};
    }

    /// For memory that is given back before the routine next waits.
    void take_now() {
        if (bytes_ == 0) return;
        memory_ = static_cast<std::byte*>(Recycler::allocate(bytes_));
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

/// A stretch of a buffer's packed data. It is the buffer's own memory if that is dense, and otherwise `room`.
class Stretch {
public:
    Stretch(const Buffer& buffer, Count offset, Count most_bytes, std::byte* room)
        : buffer_(buffer),
          offset_(offset),
          bytes_(std::min(most_bytes, buffer.bytes() - offset)),
          data_(buffer.dense() ? buffer.data() + offset : room) {}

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
