#include "transport/shm/segment_layout.hpp"

#include <gtest/gtest.h>

#include "transport/shm/segment.hpp"

namespace weir::transport::shm {
namespace {

TEST(Geometry, APairRingIsLargerThanTheGivenCache) {
    EXPECT_EQ(Geometry::choose(2, 32 * mib, std::nullopt, 512 * kib).pair_bytes, 512 * kib);
    const Geometry geometry = Geometry::choose(2, 32 * mib, std::nullopt, mib);
    EXPECT_EQ(geometry.pair_bytes, mib);
    const Segment segment = Segment::unshared(SegmentLayout::total_bytes(geometry));
    const Ring pair_ring = SegmentLayout(segment.base(), geometry).pair_ring(1, 0);
    EXPECT_EQ(pair_ring.reply_count, ReplyBuffers::max_per_ring);
    EXPECT_EQ(pair_ring.reply_buffer(pair_ring.reply_count), segment.base() + SegmentLayout::total_bytes(geometry));
}

TEST(Geometry, StaysSmallBesideTheBudgetAndTheAddressSpace) {
    for (const int ranks : {1, 2, 3, 8, 14, 32, 64, 128}) {
        const Geometry usual = Geometry::choose(ranks, 32 * mib, std::nullopt, mib);
        EXPECT_LE(SegmentLayout::total_bytes(usual), 56 * mib) << ranks;
        EXPECT_LE(usual.touched_bytes(false), 17 * mib) << ranks;
        EXPECT_LE(usual.touched_bytes(true), 10 * mib) << ranks;
        EXPECT_LE(SegmentLayout::total_bytes(Geometry::choose(ranks, 32 * mib, 128 * mib, mib)), 10 * mib) << ranks;
    }
    EXPECT_LE(Geometry::choose(216, 32 * mib, std::nullopt).touched_bytes(true), 10 * mib);
    for (const int ranks : {1, 2, 3, 8, 16, 32})
        EXPECT_LE(Geometry::choose(ranks, 0, std::nullopt).touched_bytes(true), mib) << ranks;
}

}  // namespace
}  // namespace weir::transport::shm
