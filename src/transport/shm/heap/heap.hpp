#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <set>

#include "transport/shm/segment.hpp"

namespace weir::transport::shm {

/// The nonce is the first word of every heap segment: random, and zero once the owner has dropped the segment.
inline std::atomic<std::uint32_t>& nonce_of(const Segment& segment) {
    return *reinterpret_cast<std::atomic<std::uint32_t>*>(segment.base());
}

/// A best-fit allocator of memory that the host's other processes can map. A host allows few segments, so each new
/// segment doubles the capacity. The metadata is in private memory, where no stray store of a peer reaches it.
class Heap {
public:
    /// Null if the capacity would exceed `cap`. Throws if the host refuses a segment.
    [[nodiscard]] std::byte* allocate(Count bytes, Count alignment, Count cap, MemoryPurpose purpose = {});
    /// Throws unless `allocate` gave this address.
    void free(void* block);

    /// The result is invalid unless all the bytes lie in one segment.
    [[nodiscard]] SharedAddress locate(const void* address, Count bytes) const;
    /// Null unless the address lies in a segment of this heap.
    [[nodiscard]] const Segment* segment_of(const void* address) const;

private:
    using Gaps = std::map<std::byte*, Count>;

    [[nodiscard]] Gaps::iterator best_fit(Count bytes, Count alignment);
    [[nodiscard]] Gaps::iterator grow(Count bytes, Count cap, MemoryPurpose purpose);
    void drop_segment(std::byte* base);
    Gaps::iterator add_gap(std::byte* start, Count bytes);
    void remove_gap(Gaps::iterator gap);

    std::map<const std::byte*, Segment> segments_;
    std::map<std::byte*, Count> blocks_;
    Gaps gaps_;
    std::set<std::pair<Count, std::byte*>> gaps_by_length_;
    Count capacity_ = 0;
    /// A small segment with no block in it, kept so that a loop of allocating and freeing makes no system call.
    std::byte* spare_ = nullptr;
};

}  // namespace weir::transport::shm
