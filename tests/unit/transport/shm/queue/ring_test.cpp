#include <gtest/gtest.h>
#include <linux/mman.h>
#include <sys/mman.h>

#include <random>
#include <thread>

#include "transport/shm/queue/ring_copier.hpp"
#include "transport/shm/segment.hpp"
#include "transport/shm/segment_layout.hpp"

namespace weir::transport::shm {
namespace {

class Rings : public testing::Test {
protected:
    const Geometry geometry = Geometry::choose(64, 32 * mib, std::nullopt);
    Segment segment = Segment::unshared(SegmentLayout::total_bytes(geometry));
    const SegmentLayout layout{segment.base(), geometry};
    Consumer consumer{layout.inbox(0)};
};

Count length_of(std::uint64_t number) { return number % 3 == 0 ? number * 37 % common_payload : number % 60; }

TEST_F(Rings, ManyProducersKeepTheirOwnOrderAndData) {
    constexpr int producers = 3;
    constexpr std::uint64_t frames = 20000;
    std::vector<std::jthread> threads;
    threads.reserve(producers);
    for (int sender = 0; sender < producers; ++sender) {
        threads.emplace_back([&, sender](const std::stop_token& stop) {
            Producer producer(layout.inbox(0));
            for (std::uint64_t number = 0; number < frames && !stop.stop_requested();) {
                std::byte* payload = producer.reserve(length_of(number));
                if (payload == nullptr) {
                    std::this_thread::yield();
                    continue;
                }
                std::memset(payload, static_cast<int>(number + sender), length_of(number));
                producer.commit(sender, {.first = number++});
            }
        });
    }
    std::array<std::uint64_t, producers> next{};
    for (std::uint64_t taken = 0; taken < producers * frames;) {
        const RingSlot* slot = consumer.oldest();
        if (slot == nullptr) {
            std::this_thread::yield();
            continue;
        }
        const std::uint64_t number = next.at(slot->sender)++;
        ASSERT_EQ(slot->header.first, number);
        const std::vector<std::byte> expected(length_of(number), std::byte(number + slot->sender));
        ASSERT_TRUE(std::equal(expected.begin(), expected.end(), consumer.payload(*slot).begin(),
                               consumer.payload(*slot).end()));
        consumer.release(*slot);
        consumer.rewind();
        ++taken;
    }
}

TEST_F(Rings, AnEmptyInboxStartsOverWithAllOfItsRoom) {
    Producer producer(layout.inbox(0));
    ASSERT_NE(producer.reserve(common_payload), nullptr);
    producer.commit(1, {});
    ASSERT_NE(producer.reserve(8), nullptr);
    consumer.release(*consumer.oldest());
    consumer.rewind();
    producer.commit(1, {});
    EXPECT_EQ(producer.reserve(common_payload), layout.inbox(0).area + common_payload) << "it was not empty";
    producer.commit(1, {});
    while (const RingSlot* slot = consumer.oldest()) consumer.release(*slot);
    consumer.rewind();
    for (Count at = 0; at < geometry.inbox_bytes; at += common_payload) {
        EXPECT_EQ(producer.reserve(common_payload), layout.inbox(0).area + at);
        producer.commit(1, {});
    }
    EXPECT_EQ(producer.reserve(common_payload), nullptr);
}

TEST_F(Rings, AFullRingRefusesUntilAFrameIsReleased) {
    ReplyBuffers none;
    Producer producer(layout.inbox(0), none);
    Count frames = 0;
    for (; producer.reserve(common_payload) != nullptr; ++frames) producer.commit(1, {});
    EXPECT_EQ(frames, geometry.inbox_bytes / common_payload);
    consumer.release(*consumer.oldest());
    EXPECT_NE(producer.reserve(common_payload), nullptr);
}

TEST_F(Rings, AProducerThatStopsInMidFrameDoesNotHideTheOthers) {
    Producer stopped(layout.inbox(0));
    Producer running(layout.inbox(0));
    ASSERT_NE(stopped.reserve(8), nullptr);
    for (const std::uint64_t number : {1, 2}) {
        ASSERT_NE(running.reserve(8), nullptr);
        running.commit(2, {.first = number});
    }
    EXPECT_EQ(consumer.oldest(), nullptr);
    for (const std::uint64_t number : {1, 2}) {
        RingSlot* slot = consumer.earliest_published(delivered_sender);
        ASSERT_NE(slot, nullptr);
        EXPECT_EQ(slot->header.first, number);
        slot->sender = delivered_sender;
    }
    EXPECT_EQ(consumer.earliest_published(delivered_sender), nullptr);
    stopped.commit(1, {.first = 3});
    EXPECT_EQ(consumer.oldest()->header.first, 3U);
}

TEST_F(Rings, TheCopierCopiesExactlyInEitherWay) {
    std::vector<std::byte> source(2 * common_payload);
    std::mt19937 random(1);
    for (std::byte& byte : source) byte = std::byte(random() % 255 + 1);
    std::byte* const area = layout.inbox(0).area;
    RingCopier copier;
    // Trials of the other way come round many times in this many pieces.
    for (int piece = 0; piece < 2000; ++piece) {
        const std::size_t bytes = random() % common_payload + 1;
        const std::byte* from = &source[random() % cache_line];
        std::memset(area, 0, bytes + 1);
        copier.copy({from, bytes}, area);
        ASSERT_EQ(std::memcmp(area, from, bytes), 0);
        ASSERT_EQ(area[bytes], std::byte{0});
    }
}

/// One of two ranks that have a lane to each other.
struct Side {
    Side(const SegmentLayout& layout, int rank)
        : producer(layout.pair_ring(1 - rank, 0), reply_buffers), consumer(layout.pair_ring(rank, 0)) {}

    std::byte* send(std::uint64_t number) {
        std::byte* payload = producer.reserve(length_of(number));
        if (payload == nullptr) return nullptr;
        std::memset(payload, static_cast<int>(number), length_of(number));
        producer.commit(0, {.first = number});
        return payload;
    }

    bool receives(std::uint64_t number) {
        const RingSlot& slot = *consumer.oldest();
        const bool right =
            slot.header.first == number &&
            std::ranges::equal(consumer.payload(slot), std::vector(length_of(number), std::byte(number)));
        if (slot.reply_buffer() != nullptr) reply_buffers.add(slot.reply_buffer());
        consumer.release(slot);
        return right;
    }

    ReplyBuffers reply_buffers;
    Producer producer;
    Consumer consumer;
};

class Lanes : public testing::Test {
protected:
    const Geometry geometry = Geometry::choose(2, 32 * mib, std::nullopt);
    Segment segment = Segment::unshared(SegmentLayout::total_bytes(geometry));
    const SegmentLayout layout{segment.base(), geometry};
    std::array<Side, 2> sides{Side(layout, 0), Side(layout, 1)};
};

bool is_resident(std::byte* page) {
    unsigned char state = 0;
    EXPECT_EQ(mincore(page, 1, &state), 0);
    return (state & 1) != 0;
}

TEST_F(Lanes, MapTheirAreaOnlyForAPayloadThatNeedsIt) {
    Ring pair_ring = layout.pair_ring(1, 0);
    // A huge page would bring its neighbours in.
    madvise(segment.base(), SegmentLayout::total_bytes(geometry), MADV_NOHUGEPAGE);
    if (madvise(pair_ring.slots, 1, MADV_POPULATE_WRITE) != 0) GTEST_SKIP() << "the kernel maps no pages ahead";
    pair_ring.map_slots();
    ReplyBuffers reply_buffers;
    Producer producer(pair_ring, reply_buffers);
    std::byte* const middle = pair_ring.byte(pair_ring.area_bytes / 2);
    ASSERT_NE(producer.reserve(RingSlot::inline_bytes), nullptr);
    EXPECT_FALSE(is_resident(middle));
    ASSERT_NE(producer.reserve(RingSlot::inline_bytes + 1), nullptr);
    EXPECT_TRUE(is_resident(middle));
}

TEST_F(Lanes, AReplyGoesInTheShuttleThatCame) {
    const std::byte* there = sides[0].send(3);
    ASSERT_TRUE(sides[1].receives(3));
    EXPECT_EQ(sides[1].send(6), there);
    EXPECT_TRUE(sides[0].receives(6));
}

TEST_F(Lanes, ShuttlesAndTheAreaKeepEveryFrameInAnyTraffic) {
    std::mt19937 random(2);
    std::array<std::uint64_t, 2> sent{};
    std::array<std::uint64_t, 2> received{};
    for (int burst = 0; burst < 1000; ++burst) {
        const std::size_t from = random() % 2;
        const bool sends = random() % 2 == 0;
        // Some bursts fill the ring.
        for (auto left = random() % (burst % 16 == 0 ? 1000 : 20); left > 0; --left) {
            if (sends && sides[from].send(sent[from]) != nullptr) ++sent[from];
            if (!sends && received[from] < sent[from]) {
                ASSERT_TRUE(sides[1 - from].receives(received[from]++));
            }
        }
    }
    EXPECT_GT(std::min(received[0], received[1]), 2000U);
}

TEST(Ring, TheSmallestTakesALongestPayloadWhereverItStands) {
    const Geometry geometry = Geometry::choose(216, 0, std::nullopt);
    const Segment segment = Segment::unshared(SegmentLayout::total_bytes(geometry));
    const Ring ring = SegmentLayout(segment.base(), geometry).inbox(0);
    Producer producer(ring);
    Consumer consumer(ring);
    for (Count bytes = cache_line; bytes <= common_payload; bytes += cache_line) {
        for (const Count next : {bytes, common_payload}) {
            ASSERT_NE(producer.reserve(next), nullptr) << bytes;
            producer.commit(1, {});
            consumer.release(*consumer.oldest());
        }
    }
}

/// The share of pieces that are streamed, where a store through the cache takes so many times as long: as a rule, and
/// within a lap of a streamed piece.
double share_streamed(StoreChoice& choice, double as_a_rule, double after_streaming) {
    constexpr int lap = 32;
    Count streamed = 0;
    Count all = 0;
    for (int since_streaming = choice.streams() ? 0 : lap; all < 100'000;) {
        const int pieces = choice.record_trial(since_streaming < lap ? after_streaming : as_a_rule, 1, 32 * kib);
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

TEST(Geometry, ALaneOfAPairOutlastsTheCacheThatItIsTold) {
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
