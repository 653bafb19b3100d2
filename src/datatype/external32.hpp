#pragma once

#include <cstddef>

#include "datatype/buffer.hpp"

/// The standard's portable representation: big-endian, with fixed sizes, and long double as IEEE binary128.
namespace weir::datatype {

Count external_bytes(Count count, const Datatype& type);

/// Writes `external_bytes`. An integer that its external size cannot hold is MPI_ERR_CONVERSION.
void pack_external(const Buffer& from, std::byte* to);
void unpack_external(const std::byte* from, const Buffer& to);

}  // namespace weir::datatype
