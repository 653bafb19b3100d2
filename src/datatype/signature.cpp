#include "datatype/signature.hpp"

#include <algorithm>

namespace weir::datatype {

std::optional<Count> elements_in(const Datatype& type, Count bytes) {
    if (type.size() == 0) return count_in(type, bytes);
    Count elements = 0;
    // Passes whole units of this size, at most `most`, and says whether there were that many.
    const auto take = [&](Count unit_size, Count unit_elements, Count most) {
        const Count units = std::min(most, bytes / unit_size);
        bytes -= units * unit_size;
        elements += units * unit_elements;
        return units == most;
    };
    const Shape* shape = &type.shape();
    while (shape->signature != nullptr) {
        const Signature& signature = *shape->signature;
        take(signature.size, signature.elements, INT64_MAX);
        // Less than one period is left, so it ends within some member.
        for (const Member& member : signature.members) {
            shape = &member.type->shape();
            if (!take(shape->size, shape->elements, member.count)) break;
        }
    }
    take(shape->size / shape->elements, 1, INT64_MAX);
    if (bytes != 0) return std::nullopt;
    return elements;
}

}  // namespace weir::datatype
