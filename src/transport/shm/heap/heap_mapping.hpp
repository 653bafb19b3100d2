#pragma once

#include <span>

#include "base/core/function_ref.hpp"
#include "base/memory/ref.hpp"
#include "transport/shm/heap/heap.hpp"

namespace weir::transport::shm {

/// A segment of another process's Heap, which is mapped once however many use it.
class HeapMapping : public RefCounted {
public:
    /// Throws if it cannot be mapped.
    [[nodiscard]] static Ref<HeapMapping> of(int segment, MemoryPurpose purpose);
    ~HeapMapping() override;

    [[nodiscard]] const Segment& segment() const { return segment_; }
    /// Null unless the segment holds all these bytes.
    [[nodiscard]] std::byte* at(Count offset, Count bytes) const;

private:
    explicit HeapMapping(Segment segment) : segment_(std::move(segment)) {}

    Segment segment_;
};

/// Shows `read` the bytes at a place in another process's heap, through a bounded cache of mappings. False if they
/// cannot be reached, or if the owner dropped the segment, in which case what was read is worth nothing.
[[nodiscard]] bool read_at(const SharedAddress& location, Count bytes,
                           FunctionRef<void(std::span<const std::byte>)> read);

}  // namespace weir::transport::shm
