#pragma once

#include <span>

#include "base/function_ref.hpp"
#include "base/ref.hpp"
#include "transport/shm/heap.hpp"

namespace weir::transport::shm {

/// A segment of another process's Heap, which is mapped once however many use it.
class Mapping : public Counted {
public:
    /// Throws if it cannot be mapped.
    [[nodiscard]] static Ref<Mapping> of(int segment, Purpose purpose);
    ~Mapping() override;

    [[nodiscard]] const Segment& segment() const { return segment_; }
    /// Null unless the segment holds all these bytes.
    [[nodiscard]] std::byte* at(Count offset, Count bytes) const;

private:
    explicit Mapping(Segment segment) : segment_(std::move(segment)) {}

    Segment segment_;
};

/// Shows `read` the bytes at a place in another process's heap, through a bounded cache of mappings. False if they
/// cannot be reached, or if the owner dropped the segment, in which case what was read is worth nothing.
[[nodiscard]] bool read_at(const SharedAddress& place, Count bytes, FunctionRef<void(std::span<const std::byte>)> read);

}  // namespace weir::transport::shm
