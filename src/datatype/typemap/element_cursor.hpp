#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "datatype/pack/buffer.hpp"
#include "datatype/typemap/signature.hpp"

namespace weir::datatype {

/// Iterates over the basic elements of a buffer in order. A copy of the cursor continues from the same position.
class ElementCursor {
public:
    explicit ElementCursor(const Buffer& buffer) { enter({buffer.count, buffer.type}); }

    /// The type of the next element, which must exist.
    const Datatype& peek() {
        while (left_ == 0) {
            Level& level = levels_.back();
            if (level.next == level.signature->entries.size()) {
                level.next = 0;
                if (--level.periods == 0) levels_.pop_back();
            } else {
                enter(level.signature->entries[level.next++]);
            }
        }
        return *type_;
    }

    /// Advances over at most `most` elements of the type that `peek` gave, and returns their number.
    Count take(Count most) {
        const Count count = std::min(most, left_);
        left_ -= count;
        return count;
    }

private:
    struct Level {
        const Signature* signature;
        Count periods;
        std::size_t next = 0;
    };

    void enter(SignatureEntry entry) {
        const Shape& shape = entry.type->shape();
        const Count bytes = entry.count * shape.size;
        if (bytes == 0) return;
        if (shape.signature != nullptr) return levels_.push_back({shape.signature, bytes / shape.signature->size});
        type_ = &predefined(shape.basic_type->id);
        left_ = bytes / type_->size();
    }

    std::vector<Level> levels_;
    const Datatype* type_ = nullptr;
    Count left_ = 0;
};

}  // namespace weir::datatype
