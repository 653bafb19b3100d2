#pragma once

#include <span>

namespace weir::comm {

/// Fills the zeros of `dims`, in falling order, so that the product of all is `nodes`. The largest and the smallest
/// new extent are as close as they can be; among such choices the smallest is the largest possible, then the next.
void dims_create(int nodes, std::span<int> dims);

}  // namespace weir::comm
