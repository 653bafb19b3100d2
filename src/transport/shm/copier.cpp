#include "transport/shm/copier.hpp"

#include <algorithm>

#include "base/os.hpp"
#include "base/streaming.hpp"

namespace weir::transport::shm {
namespace {

/// Streaming doubles the reader's time, which the writer cannot see, so it must win by more than that.
constexpr double streaming_margin = 2.2;
constexpr int greatest_lead = 3;
constexpr int pieces_between_doubtful_trials = 4;
constexpr int pieces_between_trials = 512;

void copy_piece(std::span<const std::byte> from, std::byte* to, bool stream) {
    stream ? stream_bytes(from, to) : copy_bytes(from, to);
}

double timed_copy(std::span<const std::byte> from, std::byte* to, bool stream) {
    // The stores are what is compared, so the source is brought into the cache first.
    for (std::size_t at = 0; at < from.size(); at += cache_line) {
        [[maybe_unused]] const std::byte touched = static_cast<const volatile std::byte*>(from.data())[at];
    }
    const os::Nanoseconds start = os::now();
    copy_piece(from, to, stream);
    return static_cast<double>(os::now() - start) / static_cast<double>(from.size());
}

}  // namespace

void Copier::copy_long(std::span<const std::byte> from, std::byte* to) {
    if (--until_trial_ > 1) return copy_piece(from, to, streams());
    if (until_trial_ == 1) {
        usual_time_ = timed_copy(from, to, streams());
        return;
    }
    const double other_time = timed_copy(from, to, !streams());
    streams() ? judge(other_time, usual_time_) : judge(usual_time_, other_time);
}

void Copier::judge(double cached_time, double streamed_time) {
    const int vote = streamed_time * streaming_margin < cached_time ? 1 : -1;
    lead_ = std::clamp(lead_ + vote, 1 - greatest_lead, greatest_lead);
    const bool settled = lead_ == greatest_lead || lead_ == 1 - greatest_lead;
    until_trial_ = settled ? pieces_between_trials : pieces_between_doubtful_trials;
}

}  // namespace weir::transport::shm
