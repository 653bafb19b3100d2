#pragma once

#include <cstdint>

#include "datatype/datatype.hpp"

/// Picks a predefined type by what it must hold.
namespace weir::datatype {

/// The Fortran type of this family and size in bytes.
const Datatype& match_size(Family family, Count size);

/// The predefined pair of these two types, or null.
const Datatype* pair_of(const Datatype& value, const Datatype& index);

/// Stands for a precision or range of MPI_UNDEFINED, here and in a type's contents.
inline constexpr Count undefined_argument = INT64_MIN;

/// The types for the kinds that Fortran's SELECTED_REAL_KIND and SELECTED_INT_KIND choose, by decimal digits and
/// decimal exponent. The same arguments give the same type, which lasts as long as the process.
const Datatype& f90_real(Count precision, Count range);
const Datatype& f90_complex(Count precision, Count range);
const Datatype& f90_integer(Count range);

}  // namespace weir::datatype
