#pragma once

#include <forward_list>
#include <optional>
#include <vector>

#include "datatype/datatype.hpp"
#include "datatype/derived/contents.hpp"
#include "datatype/typemap/signature.hpp"

namespace weir::datatype {

/// Works out the shape of one derived type, and holds the memory that the shape points to.
/// Repeating and joining shapes places their data and markers, and leaves the bounds for the constructor to set.
class ShapeBuilder {
public:
    /// `count` copies of a shape, `stride` bytes apart.
    Shape repeat(const Shape& shape, Count count, Count stride);
    /// `count` elements, each an extent after the last.
    Shape block(const Shape& element, Count count) { return repeat(element, count, element.extent); }
    /// `count` copies of a loop, `stride` bytes apart. Nests the loop only if a single loop cannot express the copies.
    PlacedLoop repeat_loop(const PlacedLoop& placed, Count count, Count stride);

    /// Stores a layout with these positions and loops, and returns a loop of one pass over it.
    Loop store_layout(std::vector<LoopPosition> positions, std::vector<Loop> loops, Count run_size);
    const Signature* store_signature(std::vector<SignatureEntry> entries, const Shape& whole);

    /// Makes the type, which takes over the builder's memory.
    TypeRef finish(const Shape& shape, Contents contents) &&;

private:
    struct OwnedLayout {
        std::vector<LoopPosition> positions;
        std::vector<Loop> loops;
        Layout layout;
    };
    struct OwnedSignature {
        std::vector<SignatureEntry> entries;
        Signature signature;
    };

    const Layout* enclose(const Loop& loop);

    std::forward_list<OwnedLayout> layouts_;
    std::forward_list<OwnedSignature> signatures_;
};

/// Joins shapes, each at its own displacement, into one.
class SequenceBuilder {
public:
    explicit SequenceBuilder(ShapeBuilder& builder) : builder_(builder) {}

    void append(Count displacement, const Shape& shape);

    /// The result has the signature of the first shape, so a caller that mixes types must set the signature.
    Shape finish() &&;

private:
    /// The least lower bound and the greatest upper bound so far.
    struct Hull {
        std::optional<Count> lower;
        std::optional<Count> upper;
        void extend_lower(Count bound) { lower = std::min(lower.value_or(bound), bound); }
        void extend_upper(Count bound) { upper = std::max(upper.value_or(bound), bound); }
    };

    void append_data(Count displacement, const Shape& shape);
    void append_loop(const PlacedLoop& placed);
    [[nodiscard]] Layout current_layout() const { return {positions_, loops_}; }
    [[nodiscard]] bool loops_alike() const;
    [[nodiscard]] std::optional<Count> even_spacing() const;
    PlacedLoop finish_root();

    ShapeBuilder& builder_;
    Shape shape_;
    Hull markers_;
    Hull data_;
    std::vector<LoopPosition> positions_;
    std::vector<Loop> loops_;
};

/// A shape with the same data and new bounds, which also become its markers.
Shape with_bounds(Shape shape, Count lower_bound, Count extent);

}  // namespace weir::datatype
