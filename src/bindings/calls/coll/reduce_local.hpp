#pragma once

#include "datatype/op/operation.hpp"
#include "datatype/pack/buffer.hpp"

namespace weir::calls {

void reduce_local(const datatype::Buffer& in, const datatype::Buffer& inout, const datatype::Operation& operation);

}  // namespace weir::calls
