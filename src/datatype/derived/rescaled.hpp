#pragma once

#include "base/core/function_ref.hpp"
#include "datatype/datatype.hpp"

namespace weir::datatype {

/// Rebuilds `type` as if each basic type had `size_of` bytes and no alignment, as in a file's datarep. Displacements
/// that count in elements scale, and those that count in bytes stay.
TypeRef rescaled(const Datatype& type, FunctionRef<Count(const Datatype& basic)> size_of);

}  // namespace weir::datatype
