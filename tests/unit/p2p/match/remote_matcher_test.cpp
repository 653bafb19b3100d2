// What remote matching costs in frames, and how probes find backlogged messages.

#include "../sends_to_rank_zero.hpp"

namespace weir::p2p::test {
namespace {

using RemoteMatching = SendsToRankZero;

TEST_F(RemoteMatching, FindsAMessageBehindALongBacklogInAFewFrames) {
    begin({0, 0});
    for (int count = 0; count < many; ++count) send(1, 1);
    send(1, 2);
    const ReceiveRequest& last = receive(1, 2);
    job().settle();
    EXPECT_TRUE(last.done());
    EXPECT_LT(job().frames_delivered(), 20U);
}

TEST_F(RemoteMatching, SendsInReverseOrderTakeLinearlyManyFrames) {
    begin({0, 0});
    send(1, many);  // Never received, so it stays at the head.
    for (int tag = 0; tag < many; ++tag) receive(1, tag);
    for (int tag = many - 1; tag >= 0; --tag) {
        const SendRequest& request = send(1, tag);
        job().settle();
        ASSERT_TRUE(request.done());
    }
    EXPECT_LT(job().frames_delivered(), 10U * many);
}

TEST_F(RemoteMatching, ReceivesInReverseOrderTakeLinearlyManyFrames) {
    begin({0, 0});
    for (int tag = 0; tag < many; ++tag) send(1, tag);
    for (int tag = many - 1; tag >= 0; --tag) {
        receive(1, many + tag);  // Never matched, so these pile up.
        const ReceiveRequest& request = receive(1, tag);
        job().settle();
        ASSERT_TRUE(request.done());
    }
    EXPECT_LT(job().frames_delivered(), 10U * many);
}

TEST_F(RemoteMatching, PollingACycleOfManyPatternsFindsEach) {
    constexpr int patterns = 300;
    begin({0, 0});
    for (int tag = 0; tag < patterns; ++tag) send(1, tag);
    std::vector<bool> seen(patterns);
    for (int cycle = 0; cycle < 100; ++cycle) {
        for (int tag = 0; tag < patterns; ++tag) {
            if (seen[tag]) continue;
            seen[tag] = probe(tag);
            job().settle();
        }
    }
    EXPECT_EQ(std::count(seen.begin(), seen.end(), true), patterns);
}

TEST_F(RemoteMatching, AProbeThatSucceededKeepsSucceeding) {
    begin({0, 0});
    for (int tag = 0; tag < 3; ++tag) send(1, tag);
    for (int tag = 0; tag < 3; ++tag) {
        for (int polls = 0; polls < 100 && !probe(tag); ++polls) job().settle();
    }
    for (int miss = 0; miss < many; ++miss) {
        ASSERT_FALSE(probe(3 + miss));
        job().settle();
        ASSERT_TRUE(probe(miss % 3));
    }
}

}  // namespace
}  // namespace weir::p2p::test
