#pragma once

#include <cstddef>

#include "datatype/pack/buffer.hpp"
#include "datatype/typemap/element_cursor.hpp"

/// The standard's portable representation: big-endian, with fixed sizes, and long double as IEEE binary128.
namespace weir::datatype {

Count external_bytes(Count count, const Datatype& type);

/// Convert the whole elements from `offset` up to `end` in the packed data. `next` must be at the first of them.
/// An integer that its external size cannot hold is MPI_ERR_CONVERSION.
void pack_external(const Buffer& from, ElementCursor next, Count offset, Count end, std::byte* to);
void unpack_external(const std::byte* from, const Buffer& to, ElementCursor next, Count offset, Count end);

/// Convert a whole buffer, whose external form takes `external_bytes`.
inline void pack_external(const Buffer& from, std::byte* to) {
    pack_external(from, ElementCursor(from), 0, from.bytes(), to);
}
inline void unpack_external(const std::byte* from, const Buffer& to) {
    unpack_external(from, to, ElementCursor(to), 0, to.bytes());
}

}  // namespace weir::datatype
