#pragma once

#include <array>
#include <cstddef>

namespace weir::transport::shm {

/// A rank's stack of the payload buffers that pass back and forth between the rank and one peer. A frame hands its
/// buffer to the consumer, whose cache then holds the lines. So a reply (any frame in the other direction) in that
/// buffer moves each line between the cores once, where a ring's area moves it twice.
class ReplyBuffers {
public:
    /// The most buffers that one pair ring contributes. Two ranks have a pair ring in each direction.
    static constexpr int max_per_ring = 8;

    [[nodiscard]] bool empty() const { return count_ == 0; }
    void add(std::byte* buffer) { held_[count_++] = buffer; }
    /// Takes the buffer that was added last.
    [[nodiscard]] std::byte* take() { return held_[--count_]; }

private:
    int count_ = 0;
    std::array<std::byte*, 2 * max_per_ring> held_{};
};

}  // namespace weir::transport::shm
