#include "datatype/typemap/signature.hpp"

#include <algorithm>

#include "datatype/derived/checked_math.hpp"

namespace weir::datatype {
namespace {

/// An amount of packed data, in bytes and in basic elements.
struct Amount {
    Count bytes = 0;
    Count elements = 0;
};

/// The longest prefix of the packed data, in whole basic elements, whose `measure` is at most `limit`.
Amount prefix_within(const Datatype& type, Count limit, Count Amount::*measure) {
    Amount prefix;
    // Adds as many whole units as fit, at most `most`, and returns whether `most` did fit.
    const auto take = [&](Amount unit, Count most) {
        const Count units = std::min(most, (limit - prefix.*measure) / unit.*measure);
        prefix.bytes = checked::sum(prefix.bytes, checked::product(units, unit.bytes));
        prefix.elements += units * unit.elements;
        return units == most;
    };
    const Shape* shape = &type.shape();
    while (shape->signature != nullptr) {
        const Signature& signature = *shape->signature;
        take({signature.size, signature.elements}, INT64_MAX);
        // Less than one period is left, so the prefix ends within some entry.
        for (const SignatureEntry& entry : signature.entries) {
            shape = &entry.type->shape();
            if (!take({shape->size, shape->elements}, entry.count)) break;
        }
    }
    take({shape->size / shape->elements, 1}, INT64_MAX);
    return prefix;
}

}  // namespace

std::optional<Count> elements_in(const Datatype& type, Count bytes) {
    if (type.size() == 0) return count_in(type, bytes);
    const Amount prefix = prefix_within(type, bytes, &Amount::bytes);
    if (prefix.bytes != bytes) return std::nullopt;
    return prefix.elements;
}

Count bytes_of_elements(const Datatype& type, Count elements) {
    return type.size() == 0 ? 0 : prefix_within(type, elements, &Amount::elements).bytes;
}

}  // namespace weir::datatype
