#pragma once

#include <map>
#include <span>

#include "transport/shm/segment.hpp"

namespace weir::transport::shm {

/// Data of the program's that lies in a segment. While this lives, the child of a fork gets a private copy of the data
/// at the same address, as it does of ordinary memory.
///
/// No child inherits a segment, and one that copies attaches it read-only. So whatever fails, a child cannot store to
/// its parent's memory. The parent's fork returns when the child has its copy, which is of the touched pages only.
class ForkCopy {
public:
    /// The segment outlives it.
    ForkCopy(const Segment& segment, std::span<std::byte> data);
    ForkCopy(const ForkCopy&) = delete;
    ForkCopy& operator=(const ForkCopy&) = delete;
    ~ForkCopy();

    struct Range {
        const Segment* segment;
        std::byte* end;
    };
    /// By their starts. They may overlap.
    using Ranges = std::multimap<std::byte*, Range>;

private:
    Ranges::iterator range_;
};

}  // namespace weir::transport::shm
