#pragma once

#include <span>

#include "base/core/count.hpp"
#include "base/cpu/copy_bytes.hpp"

namespace weir::transport::shm {

/// Chooses between stores through the cache and past it, by trials of both.
///
/// Between cores that share no cache, stores that go straight to memory are twice as fast; between those that do, half
/// as fast. A virtual machine hides which it is, and changes it at any time. So the trials never end.
class StoreChoice {
public:
    [[nodiscard]] bool streams() const { return score_ > 0; }
    /// Takes the times of a trial, and returns after how many pieces of that length the next is due.
    [[nodiscard]] int record_trial(double cached_time, double streamed_time, Count piece_bytes);

private:
    /// By how many trials streaming has been ahead of late.
    int score_ = -1;
    /// How often it has begun anew since either way last won for good.
    int restarts_ = 0;
};

/// Copies long payloads into one ring, in the way that is faster.
class RingCopier {
public:
    void copy(std::span<const std::byte> from, std::byte* to) {
        from.size() >= min_streamed_bytes ? copy_long(from, to) : copy_bytes(from, to);
    }

private:
    /// Shorter copies cannot be timed, and do not pay for the fence that follows streaming.
    static constexpr std::size_t min_streamed_bytes = 4 * kib;

    void copy_long(std::span<const std::byte> from, std::byte* to);

    StoreChoice choice_;
    int until_trial_ = 8;
    /// Nanoseconds for each byte of the piece before a trial.
    double usual_time_ = 0;
};

}  // namespace weir::transport::shm
