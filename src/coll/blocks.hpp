#pragma once

#include <cstdint>
#include <span>

#include "datatype/buffer.hpp"

namespace weir::coll {

using datatype::Buffer;

/// `base`, which may be null, moved by a number of bytes.
inline void* displaced(const void* base, Count bytes) {
    return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(bytes));
}

/// `count` elements of a buffer, from element `first` on.
inline Buffer slice(const Buffer& buffer, Count first, Count count) {
    return {displaced(buffer.base, first * buffer.type->extent()), count, buffer.type};
}

/// One buffer for each rank or neighbour. It owns nothing.
class Blocks {
public:
    /// For a rank on which the argument means nothing.
    Blocks() = default;
    explicit Blocks(std::span<const Buffer> listed) : listed_(listed.data()) {}

    /// Blocks like `first`, one after the other.
    static Blocks in_a_row(const Buffer& first) { return {first, first.count}; }
    static Blocks repeating(const Buffer& block) { return {block, 0}; }

    [[nodiscard]] Buffer operator[](int index) const {
        return listed_ != nullptr ? listed_[index] : slice(first_, index * stride_, first_.count);
    }

    /// Whether the blocks are known to be alike.
    [[nodiscard]] bool uniform() const { return listed_ == nullptr; }
    /// Several blocks that are in a row, as one buffer.
    [[nodiscard]] Buffer run(int first, int blocks) const { return slice(first_, first * stride_, blocks * stride_); }

private:
    Blocks(const Buffer& first, Count stride) : first_(first), stride_(stride) {}

    Buffer first_;
    Count stride_ = 0;
    const Buffer* listed_ = nullptr;
};

}  // namespace weir::coll
