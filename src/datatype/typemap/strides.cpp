#include "datatype/typemap/strides.hpp"

#include <algorithm>
#include <vector>

namespace weir::datatype {
namespace {

/// A base class of StridedType, so that the layout is constructed before the shape that points to it.
struct StridedLayout {
    explicit StridedLayout(std::span<const Stride> strides) {
        positions.reserve(strides.size());
        loops.reserve(strides.size());
        Count packed = 0;
        for (const Stride& stride : strides) {
            positions.push_back({stride.start, packed += stride.bytes()});
            loops.push_back({stride.count, stride.step, stride.length});
        }
        layout = {positions, loops};
    }

    [[nodiscard]] Shape as_shape() const {
        const Count size = positions.back().packed_end;
        return {.size = size, .piece = {.loop = {.size = size, .body = &layout}}};
    }

    std::vector<PiecePosition> positions;
    std::vector<Loop> loops;
    Layout layout;
};

class StridedType final : StridedLayout, public Datatype {
public:
    explicit StridedType(std::span<const Stride> strides) : StridedLayout(strides), Datatype(as_shape(), nullptr) {}
};

}  // namespace

Stride stride_at(const Buffer& buffer, Count offset, Count most) {
    const Datatype& type = *buffer.type;
    const auto& [first, element] = type.shape().piece;
    Count origin = reinterpret_cast<std::intptr_t>(buffer.base) + first;
    if (type.dense()) return {origin + offset, std::min(most, buffer.bytes() - offset)};

    Loop loop = element;
    if (const std::optional<Loop> all = element.repeated(buffer.count, type.extent())) {
        loop = *all;
    } else {
        origin += offset / type.size() * type.extent();
        offset %= type.size();
    }
    while (true) {
        const Count repeat = offset / loop.size;
        origin += repeat * loop.stride;
        offset %= loop.size;
        if (loop.body == nullptr) {
            if (offset > 0 || loop.size > most) return {origin + offset, std::min(most, loop.size - offset)};
            return {origin, loop.size, std::min(loop.count - repeat, most / loop.size), loop.stride};
        }
        const Layout& layout = loop.body->jump_to(offset, 1, origin);
        const std::size_t index = layout.index_at(offset);
        const Piece piece = layout.piece(index);
        origin += piece.offset;
        offset -= layout.packed_start(index);
        loop = piece.loop;
    }
}

std::optional<Bounds> bounds_of(const Stride& stride) {
    Count bytes = 0;
    Count reach = 0;
    Count last = 0;
    Count upper = 0;
    if (stride.length <= 0 || stride.count <= 0 || __builtin_mul_overflow(stride.count, stride.length, &bytes) ||
        __builtin_mul_overflow(stride.count - 1, stride.step, &reach) ||
        __builtin_add_overflow(stride.start, reach, &last) ||
        __builtin_add_overflow(std::max(stride.start, last), stride.length, &upper)) {
        return std::nullopt;
    }
    return Bounds{std::min(stride.start, last), upper};
}

TypeRef type_of(std::span<const Stride> strides) { return new StridedType(strides); }

}  // namespace weir::datatype
