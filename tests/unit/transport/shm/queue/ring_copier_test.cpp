#include "transport/shm/queue/ring_copier.hpp"

#include <gtest/gtest.h>

#include <random>

#include "transport/channel.hpp"
#include "transport/shm/segment.hpp"

namespace weir::transport::shm {
namespace {

TEST(RingCopier, CopiesExactlyInEitherWay) {
    std::vector<std::byte> source(2 * common_payload);
    std::mt19937 random(1);
    for (std::byte& byte : source) byte = std::byte(random() % 255 + 1);
    const Segment segment = Segment::unshared(2 * common_payload);
    std::byte* const area = segment.base();
    RingCopier copier;
    // This many pieces include several trials of the other kind of store.
    for (int piece = 0; piece < 2000; ++piece) {
        const std::size_t bytes = random() % common_payload + 1;
        const std::byte* from = &source[random() % cache_line];
        std::memset(area, 0, bytes + 1);
        copier.copy({from, bytes}, area);
        ASSERT_EQ(std::memcmp(area, from, bytes), 0);
        ASSERT_EQ(area[bytes], std::byte{0});
    }
}

/// The share of pieces that are streamed, if a cached store takes `usually` times as long as a streaming store, and
/// `after_streaming` times as long within a lap of a streamed piece.
double share_streamed(StoreChoice& choice, double usually, double after_streaming) {
    constexpr int lap = 32;
    Count streamed = 0;
    Count all = 0;
    for (int since_streaming = choice.streams() ? 0 : lap; all < 100'000;) {
        const int pieces = choice.record_trial(since_streaming < lap ? after_streaming : usually, 1, 32 * kib);
        since_streaming = choice.streams() ? 0 : since_streaming + pieces;
        streamed += choice.streams() ? pieces : 0;
        all += pieces;
    }
    return static_cast<double>(streamed) / static_cast<double>(all);
}

TEST(StoreChoice, FollowsTheCoresAsTheyMove) {
    StoreChoice choice;
    EXPECT_GT(share_streamed(choice, 15, 15), 0.99);
    EXPECT_LT(share_streamed(choice, 0.7, 5), 0.01);
    EXPECT_GT(share_streamed(choice, 3, 3), 0.97);
    EXPECT_LT(share_streamed(choice, 0.7, 5), 0.01);
}

}  // namespace
}  // namespace weir::transport::shm
