#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/datatype.hpp"

namespace weir::datatype {

/// Iterates over the runs of consecutive elements of a type, in packed order. The cursor takes constant memory, and
/// starts anywhere in a time that is logarithmic in the number of the type's blocks and in its depth.
class RunCursor {
public:
    /// Covers the packed bytes from `position` up to `end`. The first element lies at `base`.
    RunCursor(const Datatype& type, Count base, Count position, Count end);

    [[nodiscard]] bool done() const { return position_ == end_; }
    [[nodiscard]] Count position() const { return position_; }

    /// The next runs, or the start of the next one: at least one byte, and at most `max_bytes`.
    [[nodiscard]] Runs peek(Count max_bytes = INT64_MAX) const;
    /// `bytes` must not exceed what `peek` gives.
    void advance(Count bytes);

private:
    void descend();

    const Datatype* type_;
    Count base_;
    Count position_;
    Count end_;
    /// The loop of runs that holds the position, and how many of the loop's bytes precede the position.
    PlacedLoop leaf_;
    Count leaf_done_ = 0;
    /// The layout that contains the leaf, if any, so that the next loop needs no search.
    const Layout* layout_ = nullptr;
    Count layout_base_ = 0;
    std::size_t index_ = 0;
};

}  // namespace weir::datatype
