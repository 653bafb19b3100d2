// Matching against senders that have run out of credit, as they do at once under the tests' small budgets.

#include <array>

#include "support/messages.hpp"

namespace test {
namespace {

constexpr int flood_tag = 100;

/// Puts more unreceived messages between each rank and the next than a small budget holds.
/// What a test sends meanwhile is stuck behind them.
class BehindAFlood : public testing::Test {
protected:
    /// Gives queries and their replies time to travel.
    static void settle() {
        for (int i = 0; i < 3; ++i) MPI_Barrier(world);
    }

    void send(int value, int tag) { sends_.add_int(value, next_rank(), tag, comm_); }
    [[nodiscard]] int receive(int tag) const { return receive_int(previous_rank(), tag, comm_); }
    MPI_Request post(int& value, int tag) const { return post_int(value, previous_rank(), tag, comm_); }

    [[nodiscard]] bool waiting(int tag) const {
        int found = 0;
        MPI_Iprobe(previous_rank(), tag, comm_, &found, MPI_STATUS_IGNORE);
        return found != 0;
    }

    [[nodiscard]] int probed_tag() const {
        MPI_Status status;
        MPI_Probe(previous_rank(), MPI_ANY_TAG, comm_, &status);
        return status.MPI_TAG;
    }

    /// Not the flood's communicator, so that a wildcard does not match the flood.
    MPI_Comm comm_ = MPI_COMM_NULL;
    Sends sends_;

private:
    static constexpr int messages = 100;
    static constexpr int size = 1000;

    void SetUp() override {
        MPI_Comm_dup(world, &comm_);
        for (int i = 0; i < messages; ++i) sends_.add(pattern(size, i), next_rank(), flood_tag);
    }

    void TearDown() override {
        for (int i = 0; i < messages; ++i) expect_message(size, i, previous_rank(), flood_tag);
        MPI_Comm_free(&comm_);
    }
};

TEST_F(BehindAFlood, CollectivesFinish) {
    MPI_Barrier(world);
    int ranks = 1;
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, world);
    EXPECT_EQ(ranks, size_of());
}

TEST_F(BehindAFlood, ALaterMessageOfAnySizeCanBeReceivedFirst) {
    for (const int size : typical_sizes) {
        sends_.add(pattern(size, 0), next_rank(), 1);
        expect_message(size, 0, MPI_ANY_SOURCE, 1);
    }
}

TEST_F(BehindAFlood, AWildcardThatFoundNothingIsNotOvertaken) {
    for (int round = 0; round < 30; ++round) {
        std::array values = {-1, -1};
        std::vector requests = {post(values[0], MPI_ANY_TAG)};
        if (round % 2 == 0) settle();
        requests.push_back(post(values[1], 7));
        send(1, 7);
        send(2, 7);
        wait_all(requests);
        EXPECT_EQ(values, (std::array{1, 2}));
    }
}

TEST_F(BehindAFlood, ReceivesPostedInMidRoundKeepTheirOrder) {
    constexpr int count = 60;
    std::vector<int> values(count, -1);
    std::vector<MPI_Request> requests;
    int unused = 0;
    MPI_Request never = post(unused, 99);
    for (int i = 0; i < count; ++i) {
        send(i, i % 2);
        requests.push_back(post(values[i], i % 3 == 0 ? MPI_ANY_TAG : i % 2));
        EXPECT_FALSE(finished(never));
    }
    wait_all(requests);
    for (int i = 0; i < count; ++i) EXPECT_EQ(values[i], i);
    MPI_Cancel(&never);
    EXPECT_TRUE(cancelled(wait(never)));
}

TEST_F(BehindAFlood, AProbedMessageKeepsItsPlace) {
    for (int i = 0; i < 40; ++i) send(i, i);
    for (int i = 0; i < 40; ++i) {
        EXPECT_EQ(probed_tag(), i);
        EXPECT_EQ(receive(MPI_ANY_TAG), i);
    }
}

TEST_F(BehindAFlood, SeveralSendersOfferToOneWildcard) {
    constexpr int each = 30;
    for (int i = 0; i < each; ++i)
        for (int to = 0; to < size_of(); ++to) sends_.add_int(i, to, 0, comm_);
    std::vector<int> due(size_of());
    for (int i = 0; i < each * size_of(); ++i) {
        int value = -1;
        MPI_Request request = post_int(value, MPI_ANY_SOURCE, 0, comm_);
        const int source = wait(request).MPI_SOURCE;
        EXPECT_EQ(value, due[source]++);
    }
}

TEST_F(BehindAFlood, ACancelThatRacesAnOfferLosesNoMessage) {
    for (int i = 0; i < 60; ++i) {
        send(i, 0);
        int value = -1;
        MPI_Request request = post(value, 0);
        for (int polls = 0, done = 0; polls < i % 6; ++polls) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
        MPI_Cancel(&request);
        EXPECT_EQ(cancelled(wait(request)) ? receive(0) : value, i);
    }
}

TEST_F(BehindAFlood, AProbeSkipsWhatAnEarlierReceiveWillTake) {
    send(1, 1);
    send(2, 2);
    int first = -1;
    MPI_Request request = post(first, MPI_ANY_TAG);
    EXPECT_EQ(probed_tag(), 2);
    EXPECT_EQ(receive(MPI_ANY_TAG), 2);
    wait(request);
    EXPECT_EQ(first, 1);
}

TEST_F(BehindAFlood, AProbeSkipsAMessageThatMprobeMatched) {
    send(1, 1);
    send(2, 2);
    MPI_Message message;
    MPI_Mprobe(previous_rank(), MPI_ANY_TAG, comm_, &message, MPI_STATUS_IGNORE);
    EXPECT_EQ(probed_tag(), 2);
    int first = -1;
    MPI_Mrecv(&first, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    EXPECT_EQ(first, 1);
    EXPECT_EQ(receive(2), 2);
}

TEST_F(BehindAFlood, IprobesThatTakeTurnsAllSucceed) {
    send(1, 1);
    send(3, 3);
    std::array<bool, 4> seen{};
    while (!seen[1] || !seen[3])
        for (const int tag : {1, 2, 3}) seen[tag] = waiting(tag) || seen[tag];
    EXPECT_FALSE(seen[2]);
    EXPECT_EQ(receive(3), 3);
    EXPECT_EQ(receive(1), 1);
}

TEST_F(BehindAFlood, AnAbandonedIprobeHoldsNothingUp) {
    send(1, 1);
    send(2, 2);
    static_cast<void>(waiting(1));
    settle();
    while (!waiting(2)) continue;
    EXPECT_EQ(receive(MPI_ANY_TAG), 1);
    EXPECT_FALSE(waiting(1));
    EXPECT_EQ(receive(2), 2);
}

TEST_F(BehindAFlood, AnAbandonedImprobeTakesNothing) {
    int found = 0;
    MPI_Message message;
    MPI_Improbe(previous_rank(), 1, comm_, &found, &message, MPI_STATUS_IGNORE);
    EXPECT_FALSE(found);
    settle();
    send(1, 1);
    send(2, 1);
    settle();
    EXPECT_EQ(receive(1), 1);
    EXPECT_EQ(receive(1), 2);
}

TEST(Credit, AnIdlePeerThatHoldsCreditStopsNobody) {
    for (int sender = 1; sender < size_of(); ++sender) {
        for (int i = 0; i < 200; ++i) {
            if (rank_in() == sender) MPI_Send(pattern(1000, i).data(), 1000, MPI_BYTE, 0, 0, world);
            if (rank_in() == 0) expect_message(1000, i, sender, 0);
        }
        MPI_Barrier(world);
    }
}

TEST(Credit, TwoRanksExchangeWhileAThirdFillsBothBudgets) {
    if (size_of() < 3) GTEST_SKIP() << "it needs three ranks";
    Sends sends;
    if (rank_in() == 2)
        for (int i = 0; i < 200; ++i) sends.add(pattern(1000, i / 2), i % 2, flood_tag);
    MPI_Barrier(world);
    if (rank_in() >= 2) return;
    const int other = 1 - rank_in();
    for (int i = 0; i < 20; ++i) {
        sends.add_int(i, other, 0);
        EXPECT_EQ(receive_int(other, 0), i);
    }
    for (int i = 0; i < 100; ++i) expect_message(1000, i, 2, flood_tag);
}

}  // namespace
}  // namespace test
