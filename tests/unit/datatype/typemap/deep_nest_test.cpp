// Types that are nested very deeply, with the older type first, last or in the middle of each level.

#include <gtest/gtest.h>

#include <bit>
#include <deque>
#include <random>

#include "../support.hpp"
#include "datatype/typemap/run_cursor.hpp"
#include "datatype/typemap/strides.hpp"

namespace weir::datatype {
namespace {

struct NestedType {
    explicit NestedType(Count depth, unsigned seed) {
        std::minstd_rand random(seed);
        for (Count level = 1; level < depth; ++level) {
            // The gaps are uneven, or the whole would be one loop.
            const auto offset = 3 * level + static_cast<Count>(random() % 2);
            if (seed == 0 || (seed > 1 && random() % 2 == 0)) {
                type = structure(Numbers{1, 1}, Numbers{0, offset}, Types{type.get(), &char_type});
                offsets.push_back(offset);
            } else {
                type = structure(Numbers{1, 1}, Numbers{offset, 0}, Types{&char_type, type.get()});
                offsets.push_front(offset);
            }
        }
    }

    TypeRef type = &char_type;
    /// The offset in memory of each packed byte.
    std::deque<Count> offsets{0};
};

/// How many layouts a search for a byte looks at.
Count steps_to(const Datatype& type, Count byte) {
    Count steps = 0;
    for (const Layout* layout = type.shape().root.loop.body; layout != nullptr; ++steps) {
        if (layout->jump.holds(byte, 1)) {
            byte -= layout->jump.packed_start;
            layout = layout->jump.target;
        } else {
            const std::size_t index = layout->index_at(byte);
            byte -= layout->packed_start(index);
            const Loop loop = layout->loop_at(index).loop;
            byte %= loop.size;
            layout = loop.body;
        }
    }
    return steps;
}

TEST(DeepNesting, EveryByteIsFoundInLogarithmicTime) {
    constexpr Count depth = 10'000;
    for (const unsigned seed : {0, 1, 2}) {
        const NestedType nested(depth, seed);
        std::vector<std::byte> memory(3 * depth);
        for (std::size_t index = 0; index < memory.size(); ++index) memory[index] = static_cast<std::byte>(index % 251);
        const Buffer buffer{memory.data(), 1, nested.type.get()};
        RunCursor cursor(*nested.type, 0, 0, depth);
        for (Count byte = 0; byte < depth; ++byte, cursor.advance(1)) {
            const Count offset = nested.offsets[byte];
            ASSERT_LE(steps_to(*nested.type, byte), 2 * std::bit_width(std::uint64_t{depth}));
            ASSERT_EQ(cursor.peek(1).offset, offset);
            ASSERT_EQ(stride_at({nullptr, 1, nested.type.get()}, byte, 1).start, offset);
            std::array<std::byte, 3> packed{};
            const std::span part = std::span(packed).first(std::min<Count>(packed.size(), depth - byte));
            pack(buffer, byte, part);
            for (Count index = 0; index < std::ssize(part); ++index)
                ASSERT_EQ(part[index], memory[nested.offsets[byte + index]]);
        }
    }
}

}  // namespace
}  // namespace weir::datatype
