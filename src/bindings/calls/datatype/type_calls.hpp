#pragma once

// Making, committing and freeing datatypes. Constructors that take no constant of the ABI are called from their rows.

#include <array>

#include "bindings/arguments.hpp"
#include "datatype/derived/constructors.hpp"
#include "datatype/predefined/type_lookup.hpp"

namespace weir::calls {

/// This ABI's constants, in the order of datatype::ArrayOrder and datatype::Distribution.
inline constexpr std::array<int, 2> order_constants{MPI_ORDER_C, MPI_ORDER_FORTRAN};
inline constexpr std::array<int, 3> distribution_constants{MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC,
                                                           MPI_DISTRIBUTE_NONE};

/// Records in a new type whether its constructor was the large-count (_c) variant.
datatype::TypeRef with_width(datatype::TypeRef type, bool large_counts);

datatype::TypeRef create_struct(CountArray lengths, CountArray displacements, const DatatypeArray& types);
datatype::TypeRef create_subarray(CountArray sizes, CountArray subsizes, CountArray starts, int order,
                                  const datatype::Datatype& old);
datatype::TypeRef create_darray(int processes, int rank, CountArray sizes, std::span<const int> distributions,
                                std::span<const int> blocks, std::span<const int> grid, int order,
                                const datatype::Datatype& old);

/// `duplicate_type` and `free_type` run the callbacks of the type's attributes.
datatype::TypeRef duplicate_type(const datatype::Datatype& old);
void commit_type(const datatype::Datatype& type);
void free_type(HandleSlot<const datatype::Datatype>& type);

/// MPI_DATATYPE_NULL has a name too.
std::string_view name_of_type(MPI_Datatype handle);

const datatype::Datatype& match_size(int type_class, int size);

/// Converts the precision or range of a Fortran kind, which may be MPI_UNDEFINED.
inline Count kind_arg(int value) { return value == MPI_UNDEFINED ? datatype::undefined_argument : value; }

}  // namespace weir::calls
