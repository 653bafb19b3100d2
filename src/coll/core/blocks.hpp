#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "datatype/pack/buffer.hpp"

namespace weir::coll {

using datatype::Buffer;
using datatype::bytes_at;

inline Buffer no_data() { return bytes_at(nullptr, 0); }

/// `base`, which may be null, moved by a number of bytes.
inline void* displaced(const void* base, Count bytes) {
    return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(bytes));
}

/// `count` elements of a buffer, from element `first` on.
inline Buffer slice(const Buffer& buffer, Count first, Count count) {
    return {displaced(buffer.base, first * buffer.type->extent()), count, buffer.type};
}

/// A `slice` that is cut short at the buffer's end.
inline Buffer segment_of(const Buffer& buffer, Count first, Count max_count) {
    return slice(buffer, first, std::clamp<Count>(buffer.count - first, 0, max_count));
}

/// One buffer for each rank or neighbour: a view of a list (MPI's v and w forms), or computed from the first buffer.
class Blocks {
public:
    /// For a rank on which the argument means nothing.
    Blocks() = default;
    explicit Blocks(std::span<const Buffer> listed) : listed_(listed.data()) {}

    /// Blocks like `first`, one after the other.
    static Blocks consecutive(const Buffer& first) { return {first, first.count}; }
    static Blocks repeating(const Buffer& block) { return {block, 0}; }
    /// `whole` in blocks of `count` elements. The last blocks are shorter or empty.
    static Blocks split(const Buffer& whole, Count count) { return {slice(whole, 0, count), count, whole.count}; }

    [[nodiscard]] Buffer operator[](int index) const {
        if (listed_ != nullptr) return listed_[index];
        return slice(first_, index * stride_, std::clamp<Count>(end_ - index * stride_, 0, first_.count));
    }

    [[nodiscard]] bool listed() const { return listed_ != nullptr; }
    /// Whether all blocks are known to have the same length.
    [[nodiscard]] bool uniform() const { return end_ == INT64_MAX; }

    /// The bytes in the first `count` blocks together, and in the longest of them.
    [[nodiscard]] Count bytes(int count) const {
        if (uniform()) return count * first_.bytes();
        Count sum = 0;
        for (int index = 0; index < count; ++index) sum += (*this)[index].bytes();
        return sum;
    }
    [[nodiscard]] Count longest(int count) const {
        if (uniform()) return first_.bytes();
        Count max_bytes = 0;
        for (int index = 0; index < count; ++index) max_bytes = std::max(max_bytes, (*this)[index].bytes());
        return max_bytes;
    }

    /// Several consecutive blocks as one buffer. Not for listed blocks.
    [[nodiscard]] Buffer range(int first, int blocks) const { return slice(first_, first * stride_, blocks * stride_); }

private:
    Blocks(const Buffer& first, Count stride, Count end = INT64_MAX) : first_(first), stride_(stride), end_(end) {}

    Buffer first_;
    Count stride_ = 0;
    Count end_ = 0;
    const Buffer* listed_ = nullptr;
};

}  // namespace weir::coll
