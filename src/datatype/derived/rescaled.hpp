#pragma once

#include "base/core/function_ref.hpp"
#include "datatype/datatype.hpp"

namespace weir::datatype {

/// The type that the same constructors give where each basic type is `size_of` bytes with no alignment. So
/// displacements that count in elements scale, and those that count in bytes stay.
TypeRef rescaled(const Datatype& type, FunctionRef<Count(const Datatype& basic)> size_of);

}  // namespace weir::datatype
