#pragma once

#include <map>

#include "datatype/typemap/strides.hpp"

namespace weir::rma {

/// The memory of one rank that a window exposes, by its distance from the window's base.
class ExposedRegions {
public:
    /// Throws if it overlaps another.
    void attach(Count start, Count bytes);
    void detach(Count start);

    /// Whether every byte of the stride is exposed.
    [[nodiscard]] bool cover(const datatype::Stride& stride) const;

private:
    [[nodiscard]] bool cover(datatype::Bounds bounds) const;

    /// The end of each region, by its start.
    std::map<Count, Count> ends_;
    /// How many empty regions start at an address.
    std::map<Count, Count> empty_;
};

}  // namespace weir::rma
