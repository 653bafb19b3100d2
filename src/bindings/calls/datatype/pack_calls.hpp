#pragma once

// MPI_Pack and MPI_Unpack, their external32 forms, and the element count of a status.

#include "bindings/arguments.hpp"
#include "datatype/pack/external32.hpp"
#include "datatype/typemap/signature.hpp"

namespace weir::calls {

Count packed_size(Count count, const datatype::Datatype& type);
void require_external32(std::string_view datarep);

/// The next four start at `position` in a packed buffer of `size` bytes, and move `position` past the data.
void pack_at(const datatype::Buffer& from, void* packed, Count size, Count& position);
void unpack_at(const void* packed, Count size, Count& position, const datatype::Buffer& to);
void pack_external_at(const datatype::Buffer& from, void* packed, Count size, Count& position);
void unpack_external_at(const void* packed, Count size, Count& position, const datatype::Buffer& to);

Count get_elements(const StatusSlot& status, const datatype::Datatype& type);
/// `count` counts whole elements of `type`, as programs built for MPICH expect. The standard counts basic elements.
void set_elements(StatusSlot& status, const datatype::Datatype& type, Count count);

}  // namespace weir::calls
