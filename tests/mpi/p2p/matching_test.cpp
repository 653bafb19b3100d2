// Which message goes to which receive: order, wildcards, probes and cancellation.

#include <algorithm>
#include <numeric>
#include <random>

#include "support/messages.hpp"

namespace test {
namespace {

bool waiting(int from, int tag, MPI_Status* status = MPI_STATUS_IGNORE) {
    int found = -1;
    MPI_Iprobe(from, tag, world, &found, status);
    return found != 0;
}

TEST(Matching, AMessageGoesToTheEarliestReceiveWhateverItsWildcards) {
    std::vector<int> order = {0, 1, 2, 3};
    do {
        std::vector<int> values(4, -1);
        std::vector<MPI_Request> requests(4);
        for (int i = 0; i < 4; ++i)
            requests[i] = post_int(values[i], order[i] / 2 == 0 ? previous_rank() : MPI_ANY_SOURCE,
                                   order[i] % 2 == 0 ? 9 : MPI_ANY_TAG);
        for (int i = 0; i < 4; ++i) send_int(i, next_rank(), 9);
        wait_all(requests);
        EXPECT_EQ(values, (std::vector{0, 1, 2, 3}));
    } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Matching, RandomReceivesTakeWhatAPlainListWouldGive) {
    struct Sent {
        int size, tag, seed;
    };
    std::mt19937 random(11);
    std::vector<Sent> unmatched;
    Sends sends;
    for (int seed = 0; seed < 300; ++seed) {
        const Sent sent{typical_sizes[random() % 4], static_cast<int>(random() % 5), seed};
        sends.add(pattern(sent.size, seed), next_rank(), sent.tag);
        unmatched.push_back(sent);
    }
    while (!unmatched.empty()) {
        const int tag = random() % 4 == 0 ? MPI_ANY_TAG : unmatched[random() % unmatched.size()].tag;
        const auto due = std::find_if(unmatched.begin(), unmatched.end(),
                                      [&](const Sent& sent) { return tag == MPI_ANY_TAG || sent.tag == tag; });
        expect_message(due->size, due->seed, random() % 2 == 0 ? MPI_ANY_SOURCE : previous_rank(), tag);
        unmatched.erase(due);
    }
}

TEST(Matching, EachSendersMessagesStayInOrder) {
    constexpr int each = 300;
    Sends sends;
    for (int i = 0; i < each; ++i) sends.add_int(i, 0, i % 3);
    if (rank_in() != 0) return;
    std::vector<int> due(size_of());
    for (int i = 0; i < each * size_of(); ++i) {
        int value = -1;
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
        EXPECT_EQ(value, due[status.MPI_SOURCE]++);
        EXPECT_EQ(status.MPI_TAG, value % 3);
    }
}

TEST(Matching, DeepQueuesMatchInReverse) {
    constexpr int depth = 1000;
    std::vector<int> expected(depth);
    std::iota(expected.begin(), expected.end(), 0);
    for (const bool receives_first : {true, false}) {
        Sends sends;
        std::vector<int> values(depth, -1);
        std::vector<MPI_Request> requests;
        for (const bool receiving : {receives_first, !receives_first}) {
            for (int i = 0; i < depth; ++i) {
                if (receiving) {
                    requests.push_back(post_int(values[i], i % 2 == 0 ? MPI_ANY_SOURCE : previous_rank(), i));
                } else {
                    sends.add_int(depth - 1 - i, next_rank(), depth - 1 - i);
                }
            }
            MPI_Barrier(world);
        }
        wait_all(requests);
        EXPECT_EQ(values, expected);
    }
}

TEST(Matching, AReceiveOutlivesItsCommunicatorAndKeepsToIt) {
    MPI_Comm comm;
    MPI_Comm_dup(world, &comm);
    int value = -1;
    MPI_Request receive = post_int(value, MPI_ANY_SOURCE, MPI_ANY_TAG, comm);
    Sends sends;
    sends.add_int(1, next_rank(), 0);
    sends.add_int(2, next_rank(), 0, comm);
    MPI_Comm_free(&comm);
    expect_status(wait(receive), previous_rank(), 0, 4);
    EXPECT_EQ(value, 2);
    EXPECT_EQ(receive_int(previous_rank(), 0), 1);
}

TEST(Probe, DescribesAMessageAndLeavesIt) {
    for (const int size : typical_sizes) {
        Sends sends;
        sends.add(pattern(size, 0), next_rank(), 6);
        MPI_Status status;
        while (!waiting(MPI_ANY_SOURCE, 6, &status)) continue;
        expect_status(status, previous_rank(), 6, size);
        EXPECT_FALSE(waiting(MPI_ANY_SOURCE, 7));
        MPI_Probe(previous_rank(), MPI_ANY_TAG, world, &status);
        expect_status(status, previous_rank(), 6, size);
        expect_message(size, 0, previous_rank(), 6);
    }
}

TEST(Probe, AMatchedProbeTakesItsMessageOutOfMatching) {
    for (const int size : typical_sizes) {
        Sends sends;
        for (int i = 0; i < 3; ++i) sends.add(pattern(size, i), next_rank(), i);
        MPI_Message first;
        MPI_Message second;
        MPI_Status status;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &first, &status);
        expect_status(status, previous_rank(), 0, size);
        for (int found = 0; found == 0;) MPI_Improbe(previous_rank(), MPI_ANY_TAG, world, &found, &second, &status);
        expect_status(status, previous_rank(), 1, size);
        expect_message(size, 2, MPI_ANY_SOURCE, MPI_ANY_TAG);

        Bytes space(size);
        MPI_Request request;
        MPI_Imrecv(space.data(), size, MPI_BYTE, &second, &request);
        expect_status(wait(request), previous_rank(), 1, size);
        EXPECT_TRUE(space == pattern(size, 1));
        MPI_Mrecv(space.data(), size, MPI_BYTE, &first, &status);
        expect_status(status, previous_rank(), 0, size);
        EXPECT_TRUE(space == pattern(size, 0));
        EXPECT_EQ(first, MPI_MESSAGE_NULL);
        EXPECT_EQ(second, MPI_MESSAGE_NULL);
    }
}

TEST(Probe, AMatchedMessageFailsOnItsOwnCommunicator) {
    MPI_Comm comm;
    MPI_Comm_dup(world, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    Sends sends;
    sends.add(pattern(100, 0), next_rank(), 0, comm);
    MPI_Message message;
    MPI_Mprobe(previous_rank(), 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    int value = 0;
    EXPECT_EQ(class_of(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);
    EXPECT_EQ(message, MPI_MESSAGE_NULL);
}

TEST(Probe, TheNullProcessAlwaysHasAnEmptyMessage) {
    std::vector<MPI_Status> statuses(6);
    MPI_Probe(MPI_PROC_NULL, 1, world, &statuses[0]);
    EXPECT_TRUE(waiting(MPI_PROC_NULL, 1, &statuses[1]));
    MPI_Message message;
    MPI_Mprobe(MPI_PROC_NULL, 1, world, &message, &statuses[2]);
    EXPECT_EQ(message, MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(nullptr, 0, MPI_INT, &message, &statuses[3]);
    EXPECT_EQ(message, MPI_MESSAGE_NULL);
    int found = 0;
    MPI_Improbe(MPI_PROC_NULL, 1, world, &found, &message, &statuses[4]);
    EXPECT_TRUE(found);
    MPI_Request request;
    MPI_Imrecv(nullptr, 0, MPI_INT, &message, &request);
    statuses[5] = wait(request);
    for (const MPI_Status& status : statuses) expect_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
}

TEST(Cancel, ACancelledReceiveLeavesTheMessageToTheNext) {
    int value = -1;
    MPI_Request request;
    MPI_Recv_init(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, &request);
    MPI_Start(&request);
    MPI_Cancel(&request);
    EXPECT_TRUE(cancelled(wait(request)));
    EXPECT_EQ(value, -1);
    MPI_Start(&request);
    MPI_Barrier(world);
    send_int(8, next_rank(), 0);
    expect_status(wait(request), previous_rank(), 0, 4);
    EXPECT_EQ(value, 8);
    MPI_Request_free(&request);
}

TEST(Cancel, AMatchedReceiveCompletesAsUsual) {
    int value = -1;
    MPI_Request request = post_int(value, previous_rank(), 0);
    send_int(8, next_rank(), 0);
    for (int done = 0; done == 0;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    expect_status(wait(request), previous_rank(), 0, 4);
    EXPECT_EQ(value, 8);
}

TEST(Cancel, ASendIsEitherCancelledOrDelivered) {
    for (const auto send : {MPI_Isend, MPI_Issend}) {
        for (const int size : typical_sizes) {
            const Bytes data = pattern(size, 1);
            MPI_Request request;
            send(data.data(), size, MPI_BYTE, next_rank(), 0, world, &request);
            MPI_Cancel(&request);
            const bool was_cancelled = cancelled(wait(request));
            EXPECT_TRUE(was_cancelled || send != MPI_Issend);

            Sends sends;
            sends.add_int(was_cancelled ? 1 : 0, next_rank(), 1);
            sends.add(pattern(size, 2), next_rank(), 0);
            if (receive_int(previous_rank(), 1) == 0) expect_message(size, 1, previous_rank(), 0);
            expect_message(size, 2, previous_rank(), 0);
        }
    }
}

}  // namespace
}  // namespace test
