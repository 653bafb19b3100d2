#include "bindings/calls/datatype/type_contents.hpp"

#include <algorithm>
#include <array>

#include "bindings/calls/datatype/type_calls.hpp"
#include "datatype/derived/contents.hpp"

namespace weir::calls {
namespace {

using datatype::Contents;
using datatype::Datatype;
using datatype::TypeCombiner;

/// In the order of datatype::TypeCombiner.
constexpr std::array<int, static_cast<std::size_t>(TypeCombiner::f90_integer) + 1> combiner_constants{
    MPI_COMBINER_DUP,      MPI_COMBINER_CONTIGUOUS,  MPI_COMBINER_VECTOR,        MPI_COMBINER_HVECTOR,
    MPI_COMBINER_INDEXED,  MPI_COMBINER_HINDEXED,    MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK,
    MPI_COMBINER_STRUCT,   MPI_COMBINER_SUBARRAY,    MPI_COMBINER_DARRAY,        MPI_COMBINER_RESIZED,
    MPI_COMBINER_F90_REAL, MPI_COMBINER_F90_COMPLEX, MPI_COMBINER_F90_INTEGER};

/// A darray's processes, rank and number of dimensions come before its arrays.
constexpr std::size_t darray_scalars = 3;

/// The constructor arguments that are addresses, or large counts after a _c constructor. They are always adjacent.
std::span<const Count> wide_arguments(const Contents& contents) {
    const std::span all(contents.arguments);
    if (contents.large_counts) {
        if (contents.combiner == TypeCombiner::subarray) return all.subspan(1, all.size() - 2);
        if (contents.combiner == TypeCombiner::darray) return all.subspan(darray_scalars, all[darray_scalars - 1]);
        return all;
    }
    switch (contents.combiner) {
        case TypeCombiner::hvector: return all.last(1);
        case TypeCombiner::hindexed:
        case TypeCombiner::hindexed_block:
        case TypeCombiner::structure: return all.last(all[0]);
        case TypeCombiner::resized: return all;
        default: return all.last(0);
    }
}

/// A constructor argument that is an int, with the datatype layer's constants turned back into this ABI's.
int integer_argument(const Contents& contents, std::size_t index) {
    const Count value = contents.arguments[index];
    if (contents.is_fortran_kind() && value == datatype::undefined_argument) return MPI_UNDEFINED;
    const bool darray = contents.combiner == TypeCombiner::darray;
    if ((darray || contents.combiner == TypeCombiner::subarray) && index == contents.arguments.size() - 1) {
        return order_constants[value];
    }
    if (darray && index >= darray_scalars) {
        const bool in_second_array = (index - darray_scalars) / contents.arguments[darray_scalars - 1] == 1;
        if (in_second_array) return distribution_constants[value];
        if (value == datatype::default_block) return MPI_DISTRIBUTE_DFLT_DARG;
    }
    return static_cast<int>(value);
}

void require_capacity(std::string_view name, Count capacity, Count needed) {
    if (capacity < needed) fail(ErrorClass::arg, "{} is {}, and the type's envelope gives {}", name, capacity, needed);
}

}  // namespace

TypeEnvelope envelope_of(const Datatype& type) {
    const Contents* contents = type.contents();
    if (contents == nullptr) return {};
    const Count wide = std::ssize(wide_arguments(*contents));
    return {.combiner = combiner_constants[static_cast<std::size_t>(contents->combiner)],
            .integers = std::ssize(contents->arguments) - wide,
            .addresses = contents->large_counts ? 0 : wide,
            .large_counts = contents->large_counts ? wide : 0,
            .datatypes = std::ssize(contents->types)};
}

void require_small_counts(const Datatype& type) {
    if (type.contents() != nullptr && type.contents()->large_counts) {
        throw Error(ErrorClass::type, text("the {} was made by a large-count constructor", type.description()),
                    "call MPI_Type_get_envelope_c and MPI_Type_get_contents_c");
    }
}

void get_contents(const Datatype& type, std::span<int> integers, std::span<MPI_Aint> addresses,
                  std::span<MPI_Count> large_counts, DatatypeArrayOut& types) {
    if (type.contents() == nullptr) {
        fail(ErrorClass::type, "{} is predefined, so it has no constructor arguments", type.description());
    }
    const TypeEnvelope envelope = envelope_of(type);
    require_capacity("max_integers", std::ssize(integers), envelope.integers);
    require_capacity("max_addresses", std::ssize(addresses), envelope.addresses);
    require_capacity("max_large_counts", std::ssize(large_counts), envelope.large_counts);
    require_capacity("max_datatypes", types.size(), envelope.datatypes);

    const Contents& contents = *type.contents();
    const std::span wide = wide_arguments(contents);
    const Count before_wide = wide.data() - contents.arguments.data();
    for (Count index = 0; index < envelope.integers; ++index) {
        integers[index] = integer_argument(contents, index < before_wide ? index : index + wide.size());
    }
    std::copy_n(wide.begin(), envelope.addresses, addresses.begin());
    std::copy_n(wide.begin(), envelope.large_counts, large_counts.begin());
    for (Count index = 0; index < envelope.datatypes; ++index) types.set(index, *contents.types[index]);
}

}  // namespace weir::calls
