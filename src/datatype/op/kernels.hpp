#pragma once

#include "datatype/op/operation.hpp"
#include "datatype/predefined/named_types.hpp"

namespace weir::datatype {

/// Null where the operation is not defined for the type.
Kernel::Function find_kernel(Builtin operation, const NamedType& type);

}  // namespace weir::datatype
