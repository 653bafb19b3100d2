#pragma once

#include "datatype/buffer.hpp"
#include "datatype/operation.hpp"

namespace weir::calls {

void reduce_local(const datatype::Buffer& in, const datatype::Buffer& inout, const datatype::Operation& operation);

}  // namespace weir::calls
