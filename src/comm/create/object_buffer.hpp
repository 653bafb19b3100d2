#pragma once

#include <type_traits>

#include "datatype/pack/buffer.hpp"

namespace weir::comm {

/// An object as a message buffer. The type must have no padding, so that no uninitialised byte is sent.
template <class T>
datatype::Buffer bytes_of(const T& object) {
    static_assert(std::has_unique_object_representations_v<T>);
    return datatype::bytes_at(&object, sizeof object);
}

/// The elements of a vector or a span as a message buffer.
template <class Elements>
datatype::Buffer bytes_of_elements(const Elements& elements) {
    using Element = typename Elements::value_type;
    static_assert(std::has_unique_object_representations_v<Element>);
    return datatype::bytes_at(elements.data(), elements.size() * sizeof(Element));
}

}  // namespace weir::comm
