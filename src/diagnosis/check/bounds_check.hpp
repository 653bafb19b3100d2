#pragma once

#include "datatype/datatype.hpp"

namespace weir::diagnosis {

/// Warns, once for each place in the program, if the standard and MPICH lay the type out differently.
void check_bounds(const datatype::Datatype& type);

}  // namespace weir::diagnosis
