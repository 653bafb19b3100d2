#pragma once

// A layout in the form in which it is sent to another process: a flat list of strides, of which a message takes as
// many as it has room for. So a type of any size and depth travels in bounded memory.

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

/// Where the packed data of `buffer` lies from byte `offset` on, as far as one stride of at most `most` bytes can say.
/// The start includes the buffer's base.
[[nodiscard]] Stride stride_at(const Buffer& buffer, Count offset, Count most);

/// Empty if the stride holds no data, or if its size or an address overflows.
[[nodiscard]] std::optional<Bounds> bounds_of(const Stride& stride);

/// A type whose one element is these strides. Each has bounds, and their sizes add up without overflow.
[[nodiscard]] TypeRef type_of(std::span<const Stride> strides);

}  // namespace weir::datatype
