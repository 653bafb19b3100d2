#pragma once

#include <optional>
#include <span>

#include "datatype/datatype.hpp"

namespace weir::datatype {

/// `count` elements of a type that holds data.
struct SignatureEntry {
    Count count;
    const Datatype* type;
};

/// The type signature of a struct that mixes basic types. Types that only repeat the struct share its signature.
struct Signature {
    std::span<const SignatureEntry> entries;
    Count size;
    Count elements;
};

/// The elements of `type` in `bytes` of packed data, as for MPI_Get_count. Empty if the data ends within an element.
inline std::optional<Count> count_in(const Datatype& type, Count bytes) {
    if (bytes == 0) return 0;
    if (type.size() == 0 || bytes % type.size() != 0) return std::nullopt;
    return bytes / type.size();
}

/// The basic elements in `bytes` of packed data, as for MPI_Get_elements. Empty if the data ends within an element.
std::optional<Count> elements_in(const Datatype& type, Count bytes);

/// The bytes of packed data that the first `elements` basic elements take. A type without data has no such elements.
Count bytes_of_elements(const Datatype& type, Count elements);

}  // namespace weir::datatype
