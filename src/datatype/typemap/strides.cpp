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
        return {.size = size, .root = {.loop = {.size = size, .body = &layout}}};
    }

    std::vector<LoopPosition> positions;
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
    const auto& [first, element] = type.shape().root;
    Count base = reinterpret_cast<std::intptr_t>(buffer.base) + first;
    if (type.dense()) return {base + offset, std::min(most, buffer.bytes() - offset)};

    Loop loop = element;
    if (const std::optional<Loop> all = element.repeated(buffer.count, type.extent())) {
        loop = *all;
    } else {
        base += offset / type.size() * type.extent();
        offset %= type.size();
    }
    while (true) {
        const Count repeat = offset / loop.size;
        base += repeat * loop.stride;
        offset %= loop.size;
        if (loop.body == nullptr) {
            if (offset > 0 || loop.size > most) return {base + offset, std::min(most, loop.size - offset)};
            return {base, loop.size, std::min(loop.count - repeat, most / loop.size), loop.stride};
        }
        const Layout& layout = loop.body->jump_to(offset, 1, base);
        const std::size_t index = layout.index_at(offset);
        const PlacedLoop placed = layout.loop_at(index);
        base += placed.offset;
        offset -= layout.packed_start(index);
        loop = placed.loop;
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
