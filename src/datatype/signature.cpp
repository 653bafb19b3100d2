#include "datatype/signature.hpp"

#include <algorithm>

#include "datatype/checked.hpp"

namespace weir::datatype {
namespace {

/// A length of packed data, in both of its units.
struct Length {
    Count bytes = 0;
    Count elements = 0;

    void add(Count count, Length each) {
        bytes = checked::sum(bytes, checked::product(count, each.bytes));
        elements += count * each.elements;
    }
};

/// The longest start of the data that is made of whole basic elements and is at most `limit` long in `unit`.
Length longest_start(const Datatype& type, Count Length::*unit, Count limit) {
    Length start;
    const auto take = [&](Length each, Count most) {
        const Count count = std::min(most, (limit - start.*unit) / each.*unit);
        start.add(count, each);
        return count == most;
    };
    if (type.size() == 0) return start;
    const Shape* shape = &type.shape();
    while (shape->signature != nullptr) {
        const Signature& signature = *shape->signature;
        take({signature.size, signature.elements}, INT64_MAX);
        // Less than one period is left, so it ends within some member.
        for (const Member& member : signature.members) {
            shape = &member.type->shape();
            if (!take({shape->size, shape->elements}, member.count)) break;
        }
    }
    take({shape->size / shape->elements, 1}, INT64_MAX);
    return start;
}

}  // namespace

std::optional<Count> elements_in(const Datatype& type, Count bytes) {
    const Length start = longest_start(type, &Length::bytes, bytes);
    if (start.bytes != bytes) return std::nullopt;
    return start.elements;
}

Count bytes_of_elements(const Datatype& type, Count elements) {
    return longest_start(type, &Length::elements, elements).bytes;
}

}  // namespace weir::datatype
