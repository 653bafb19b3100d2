#pragma once

#include <map>
#include <span>

#include "transport/shm/segment.hpp"

namespace weir::transport::shm {

/// Registers user data in a segment, so that the child of a fork gets a private copy at the same address, as it does of
/// ordinary memory.
///
/// No child inherits a segment. The child maps the segment read-only to copy it, so whatever fails, the child cannot
/// store to its parent's memory. Only touched pages are copied, and the parent's fork returns after the copy.
class ForkCopy {
public:
    /// The segment must outlive this object.
    ForkCopy(const Segment& segment, std::span<std::byte> data);
    ForkCopy(const ForkCopy&) = delete;
    ForkCopy& operator=(const ForkCopy&) = delete;
    ~ForkCopy();

    struct Range {
        const Segment* segment;
        std::byte* end;
    };
    /// Keyed by start address. Ranges may overlap.
    using Ranges = std::multimap<std::byte*, Range>;

private:
    Ranges::iterator range_;
};

}  // namespace weir::transport::shm
