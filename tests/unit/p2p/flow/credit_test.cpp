// What flow control and remote matching cost in frames, and how credit moves. Order and liveness are in
// protocol/random_schedules_test.cpp.

#include <gtest/gtest.h>

#include "../simulated_job.hpp"

namespace weir::p2p::test {
namespace {

class FlowControl : public testing::Test {
protected:
    void begin(const std::vector<Count>& budgets) { job_.emplace(budgets, 64); }
    SimulatedJob& job() { return *job_; }

    SendRequest& send(int from, int tag, SendMode mode = SendMode::standard) {
        SendRequest& request =
            sends_.emplace_back(SendArgs{job().peer(from, 0), {0, from, tag}, datatype::bytes_at(&word_, 8), mode});
        job()[from].sender.start(request);
        return request;
    }

    ReceiveRequest& receive(int from, int tag) {
        ReceiveRequest& request = receives_.emplace_back(
            ReceiveArgs{{job().peer(0, from), {0, from, tag}}, datatype::bytes_at(&received_, 8)});
        job()[0].receiver.start(request);
        return request;
    }

    bool probe(int tag) { return job()[0].receiver.try_probe({job().peer(0, 1), {0, 1, tag}}).has_value(); }

    Count sends_done() const {
        return std::count_if(sends_.begin(), sends_.end(), [](const SendRequest& send) { return send.done(); });
    }

private:
    std::int64_t word_ = 7;
    std::int64_t received_ = 0;
    std::deque<SendRequest> sends_;
    std::deque<ReceiveRequest> receives_;
    std::optional<SimulatedJob> job_;
};

constexpr int many = 2000;

TEST_F(FlowControl, FindsAMessageBehindALongBacklogInAFewFrames) {
    begin({0, 0});
    for (int count = 0; count < many; ++count) send(1, 1);
    send(1, 2);
    const ReceiveRequest& last = receive(1, 2);
    job().settle();
    EXPECT_TRUE(last.done());
    EXPECT_LT(job().frames_delivered(), 20U);
}

TEST_F(FlowControl, SendsInReverseOrderTakeLinearlyManyFrames) {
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

TEST_F(FlowControl, ReceivesInReverseOrderTakeLinearlyManyFrames) {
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

bool ends_unreceived(Count bytes, Count budget, bool by_socket) {
    const std::vector<std::byte> data(bytes);
    SimulatedJob job({budget, 0}, 64);
    job.of_sockets = by_socket;
    SendRequest send(SendArgs{job.peer(1, 0), {0, 1, 0}, datatype::bytes_at(data.data(), bytes)});
    job[1].sender.start(send);
    job.settle();
    const bool done = send.done();
    job.close();
    return done;
}

TEST(EagerLimit, IsHigherOnSocketsAsFarAsCreditGoes) {
    EXPECT_TRUE(ends_unreceived(192 * kib, 32 * mib, false));
    EXPECT_FALSE(ends_unreceived(193 * kib, 32 * mib, false));
    EXPECT_TRUE(ends_unreceived(mib, 32 * mib, true));
    EXPECT_FALSE(ends_unreceived(mib + 1, 32 * mib, true));
    EXPECT_FALSE(ends_unreceived(mib, 4 * mib, true));
}

TEST_F(FlowControl, PollingACycleOfManyPatternsFindsEach) {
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

TEST_F(FlowControl, AProbeThatSucceededKeepsSucceeding) {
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
