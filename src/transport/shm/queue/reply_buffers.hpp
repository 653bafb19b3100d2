#pragma once

#include <array>
#include <cstddef>

namespace weir::transport::shm {

/// The buffers that a rank holds of those that go to and fro between it and one peer. A frame that travels in one hands
/// it to its consumer, whose cache then has it. So a reply in the same buffer moves each line between the cores once,
/// where a ring moves it twice.
class ReplyBuffers {
public:
    /// The most that a lane brings with it. A pair of ranks has two lanes.
    static constexpr int max_per_ring = 8;

    [[nodiscard]] bool empty() const { return count_ == 0; }
    void add(std::byte* buffer) { held_[count_++] = buffer; }
    /// The one that came last.
    [[nodiscard]] std::byte* take() { return held_[--count_]; }

private:
    int count_ = 0;
    std::array<std::byte*, 2 * max_per_ring> held_{};
};

}  // namespace weir::transport::shm
