#pragma once

#include <cstddef>

#include "datatype/pack/buffer.hpp"
#include "datatype/typemap/element_cursor.hpp"

/// The standard's portable representation: big-endian, with fixed sizes, and long double as IEEE binary128.
namespace weir::datatype {

Count external_bytes(Count count, const Datatype& type);

/// Convert the whole elements that lie from `offset` up to `end` in the packed data, of which `next` is at the first.
/// An integer that its external size cannot hold is MPI_ERR_CONVERSION.
void pack_external(const Buffer& from, ElementCursor next, Count offset, Count end, std::byte* to);
void unpack_external(const std::byte* from, const Buffer& to, ElementCursor next, Count offset, Count end);

/// The same for a whole buffer, which takes `external_bytes`.
inline void pack_external(const Buffer& from, std::byte* to) {
    pack_external(from, ElementCursor(from), 0, from.bytes(), to);
}
inline void unpack_external(const std::byte* from, const Buffer& to) {
    unpack_external(from, to, ElementCursor(to), 0, to.bytes());
}

}  // namespace weir::datatype
