#pragma once

// A layout in the form in which it is sent to another process: a flat list of strides. A message takes as many strides
// as it has room for, so a type of any size and depth travels in bounded memory.

#include <span>

#include "datatype/derived/bounds.hpp"
#include "datatype/pack/buffer.hpp"

namespace weir::datatype {

/// `count` runs of `length` bytes, `step` bytes apart.
struct Stride {
    Count start = 0;
    Count length = 0;
    Count count = 1;
    Count step = 0;

    [[nodiscard]] Count bytes() const { return count * length; }
};

/// The longest stride, of at most `most` bytes, that describes the packed data of `buffer` from byte `offset` on.
/// The stride's start includes the buffer's base.
[[nodiscard]] Stride stride_at(const Buffer& buffer, Count offset, Count most);

/// Empty if the stride holds no data, or if its size or an address overflows.
[[nodiscard]] std::optional<Bounds> bounds_of(const Stride& stride);

/// A type whose one element is these strides. Each stride must have bounds, and their total size must not overflow.
[[nodiscard]] TypeRef type_of(std::span<const Stride> strides);

}  // namespace weir::datatype
