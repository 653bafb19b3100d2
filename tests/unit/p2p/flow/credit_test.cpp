// How credit moves between senders. Order and liveness are in protocol/random_schedules_test.cpp.

#include "../sends_to_rank_zero.hpp"

namespace weir::p2p::test {
namespace {

using FlowControl = SendsToRankZero;

TEST_F(FlowControl, AFloodFillsTheBudgetAndLeavesOthersTheirShare) {
    begin({240 * kib, 0, 0});
    for (int count = 0; count < many; ++count) send(1, 1);
    job().settle();
    EXPECT_GT(job().budget(0).held(Budget::Use::unexpected), 180 * kib);
    EXPECT_LE(job().budget(0).held(), 240 * kib);

    for (int count = 0; count < many; ++count) {
        const SendRequest& quiet = send(2, 1);
        job()[2].flush();
        ASSERT_TRUE(quiet.done());
        receive(2, 1);
        job().settle();
    }
}

TEST_F(FlowControl, CreditComesBackFromAnIdlePeer) {
    begin({32 * kib, 0, 0, 0});
    for (int idle = 1; idle <= 2; ++idle) {
        receive(idle, 1);
        send(idle, 1);
        job().settle();
    }
    for (int count = 0; count < many; ++count) send(3, 1);
    job().settle();
    // Each of the two idle peers held about 14 KiB from the pool.
    EXPECT_GT(job().budget(0).held(Budget::Use::unexpected), 20 * kib);
}

TEST_F(FlowControl, CollectivesRunAheadOnlyUpToALimit) {
    begin({32 * mib, 0});
    while (sends_done() < 100 * many) {
        const SendRequest& request = send(1, 1, SendMode::collective);
        job().settle();
        if (!request.done()) break;
    }
    EXPECT_GT(sends_done(), 100);
    EXPECT_LT(job().budget(0).held(Budget::Use::unexpected), mib);
}

TEST_F(FlowControl, AReceiverFindsASendToCancelWithoutSearching) {
    constexpr int sends = 100'000;  // A search for each would take minutes.
    begin({256 * mib, 0});
    std::vector<SendRequest*> requests(sends);
    for (SendRequest*& request : requests) request = &send(1, 1, SendMode::synchronous);
    job().settle();
    ASSERT_EQ(job()[0].receiver.unexpected().size(), sends);
    for (int count = 0; count < sends; ++count) job()[1].sender.cancel(*requests[sends - 1 - count * 7919LL % sends]);
    job().settle();
    EXPECT_TRUE(std::ranges::all_of(requests, &SendRequest::cancelled));
    EXPECT_EQ(job().budget(0).held(Budget::Use::unexpected), 0);
}

}  // namespace
}  // namespace weir::p2p::test
