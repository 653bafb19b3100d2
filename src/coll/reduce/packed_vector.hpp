#pragma once

#include "coll/collectives.hpp"
#include "datatype/derived/constructors.hpp"

namespace weir::coll {

/// Views scratch memory as packed elements of a reduction, so that a part of the vector can be reduced there in place.
class PackedVector {
public:
    PackedVector(const Reduction& whole, std::byte* memory)
        : whole_(whole), memory_(memory), packed_(whole.input.type) {
        if (!packed_->dense() || packed_->true_lower_bound() != 0) {
            packed_ = datatype::contiguous(packed_->size(), datatype::byte_type());
        }
    }

    [[nodiscard]] Buffer elements(Count first, Count count) const {
        return slice({memory_, 0, packed_.get()}, first, count);
    }
    [[nodiscard]] Reduction reduction(Count count) const {
        return {elements(0, count), memory_, whole_.operation, &whole_.operand_type()};
    }
    [[nodiscard]] Reduction load(const Buffer& part) const {
        datatype::copy(part, elements(0, part.count));
        return reduction(part.count);
    }

private:
    Reduction whole_;
    std::byte* memory_;
    datatype::TypeRef packed_;
};

inline Count elements_in(Count bytes, const Buffer& vector) {
    return std::clamp<Count>(bytes / vector.type->size(), 1, vector.count);
}

}  // namespace weir::coll
