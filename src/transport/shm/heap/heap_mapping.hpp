#pragma once

#include <span>

#include "base/core/function_ref.hpp"
#include "base/memory/ref.hpp"
#include "transport/shm/heap/heap.hpp"

namespace weir::transport::shm {

/// This process's mapping of a segment of another process's Heap. All users of a segment share one mapping.
class HeapMapping : public RefCounted {
public:
    /// Throws if the segment cannot be mapped.
    [[nodiscard]] static Ref<HeapMapping> of(int segment, MemoryPurpose purpose);
    ~HeapMapping() override;

    [[nodiscard]] const Segment& segment() const { return segment_; }
    /// Null unless the segment holds all these bytes.
    [[nodiscard]] std::byte* at(Count offset, Count bytes) const;

private:
    explicit HeapMapping(Segment segment) : segment_(std::move(segment)) {}

    Segment segment_;
};

/// Passes `read` the bytes at a location in another process's heap, through a bounded cache of mappings. False if the
/// segment is not mapped, or if its owner dropped it, in which case the bytes that were read are invalid.
[[nodiscard]] bool read_at(const SharedAddress& location, Count bytes,
                           FunctionRef<void(std::span<const std::byte>)> read);

}  // namespace weir::transport::shm
