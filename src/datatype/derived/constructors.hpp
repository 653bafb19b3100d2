#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/core/count_array.hpp"
#include "datatype/datatype.hpp"

/// The MPI_Type_* constructors. Each checks its numbers; arrays that go together must have the same length.
namespace weir::datatype {

TypeRef duplicate(const Datatype& old);
TypeRef contiguous(Count count, const Datatype& old);
TypeRef vector(Count count, Count length, Count stride, const Datatype& old);
TypeRef hvector(Count count, Count length, Count byte_stride, const Datatype& old);
TypeRef indexed(CountArray lengths, CountArray displacements, const Datatype& old);
TypeRef hindexed(CountArray lengths, CountArray byte_displacements, const Datatype& old);
TypeRef indexed_block(Count length, CountArray displacements, const Datatype& old);
TypeRef hindexed_block(Count length, CountArray byte_displacements, const Datatype& old);
TypeRef structure(CountArray lengths, CountArray byte_displacements, std::span<const Datatype* const> types);
TypeRef resized(const Datatype& old, Count lower_bound, Count extent);

enum class ArrayOrder : std::uint8_t { c, fortran };
enum class Distribution : std::uint8_t { block, cyclic, none };

/// How one dimension of an array is distributed over a grid of processes.
struct DarrayDim {
    Count size;
    Distribution distribution;
    /// Empty for the distribution's default.
    std::optional<Count> block;
    Count processes;
};

/// Stands in a type's contents for the default block size. The value fits no int, so it differs from any user's.
inline constexpr Count default_block = INT64_MIN;

TypeRef subarray(CountArray sizes, CountArray subsizes, CountArray starts, ArrayOrder order, const Datatype& old);
TypeRef darray(Count processes, Count rank, std::span<const DarrayDim> dimensions, ArrayOrder order,
               const Datatype& old);

}  // namespace weir::datatype
