#pragma once

#include <span>

namespace weir::comm {

/// MPI_Dims_create: fills the zeros of `dims`, in descending order, so that the product of all is `nodes`. The largest
/// and the smallest new length are as close as possible; ties go to the larger smallest length, then the next smallest.
void dims_create(int nodes, std::span<int> dims);

}  // namespace weir::comm
