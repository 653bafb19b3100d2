// The calls that complete, inspect and free requests.

#include <array>
#include <functional>

#include "support/messages.hpp"

namespace test {
namespace {

void expect_empty(const MPI_Status& status) { expect_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0); }

/// A null request, an inactive one, and two receives whose tags are their indices.
class Requests : public testing::Test {
protected:
    static constexpr int count = 4;

    /// Sends the message for one receive, once every rank has checked that it has not come yet.
    static void release(int index) {
        MPI_Barrier(world);
        send_int(10 * index, next_rank(), index);
    }

    void expect_received(int index, const MPI_Status& status) const {
        expect_status(status, previous_rank(), index, 4);
        EXPECT_EQ(values_[index], 10 * index);
    }

    /// For a call that finishes one request, and says which.
    void check_any(const std::function<int()>& finish_one) {
        for (const int index : {3, 2}) {
            release(index);
            EXPECT_EQ(finish_one(), index);
            expect_received(index, statuses_[0]);
            EXPECT_EQ(requests_[index], MPI_REQUEST_NULL);
        }
        EXPECT_EQ(finish_one(), MPI_UNDEFINED);
        expect_empty(statuses_[0]);
    }

    /// For a call that finishes some requests, and says how many.
    void check_some(const std::function<int()>& finish_some) {
        for (const int index : {3, 2}) {
            release(index);
            EXPECT_EQ(finish_some(), 1);
            EXPECT_EQ(indices_[0], index);
            expect_received(index, statuses_[0]);
        }
        EXPECT_EQ(finish_some(), MPI_UNDEFINED);
    }

    void expect_all_statuses() const {
        expect_empty(statuses_[0]);
        expect_empty(statuses_[1]);
        expect_received(2, statuses_[2]);
        expect_received(3, statuses_[3]);
    }

    std::array<MPI_Request, count> requests_{};
    std::array<MPI_Status, count> statuses_{};
    std::array<int, count> indices_{};
    int flag_ = -1;
    int number_ = -1;

private:
    void SetUp() override {
        requests_[0] = MPI_REQUEST_NULL;
        MPI_Recv_init(&values_[1], 1, MPI_INT, 0, 1, world, &requests_[1]);
        for (const int index : {2, 3}) requests_[index] = post_int(values_[index], previous_rank(), index);
    }

    void TearDown() override {
        MPI_Request_free(&requests_[1]);
        for (const MPI_Request request : requests_) EXPECT_EQ(request, MPI_REQUEST_NULL);
    }

    std::array<int, count> values_{};
};

TEST_F(Requests, WaitAndTest) {
    EXPECT_FALSE(finished(requests_[2]));
    release(2);
    release(3);
    for (const int index : {0, 1, 2}) statuses_[index] = wait(requests_[index]);
    for (flag_ = 0; flag_ == 0;) MPI_Test(&requests_[3], &flag_, &statuses_[3]);
    expect_all_statuses();
    EXPECT_TRUE(finished(requests_[0]));
    EXPECT_TRUE(finished(requests_[1]));
}

TEST_F(Requests, Waitall) {
    release(3);
    release(2);
    MPI_Waitall(count, requests_.data(), statuses_.data());
    expect_all_statuses();
}

TEST_F(Requests, TestallFinishesAllOrNone) {
    release(2);
    for (flag_ = 0; flag_ == 0;) MPI_Request_get_status(requests_[2], &flag_, MPI_STATUS_IGNORE);
    MPI_Testall(count, requests_.data(), &flag_, statuses_.data());
    EXPECT_FALSE(flag_);
    EXPECT_NE(requests_[2], MPI_REQUEST_NULL);
    release(3);
    while (flag_ == 0) MPI_Testall(count, requests_.data(), &flag_, statuses_.data());
    expect_all_statuses();
}

TEST_F(Requests, Waitany) {
    check_any([&] {
        MPI_Waitany(count, requests_.data(), &number_, statuses_.data());
        return number_;
    });
}

TEST_F(Requests, Testany) {
    MPI_Testany(count, requests_.data(), &number_, &flag_, statuses_.data());
    EXPECT_FALSE(flag_);
    EXPECT_EQ(number_, MPI_UNDEFINED);
    check_any([&] {
        for (flag_ = 0; flag_ == 0;) MPI_Testany(count, requests_.data(), &number_, &flag_, statuses_.data());
        return number_;
    });
}

TEST_F(Requests, Waitsome) {
    check_some([&] {
        MPI_Waitsome(count, requests_.data(), &number_, indices_.data(), statuses_.data());
        return number_;
    });
}

TEST_F(Requests, Testsome) {
    check_some([&] {
        for (number_ = 0; number_ == 0;)
            MPI_Testsome(count, requests_.data(), &number_, indices_.data(), statuses_.data());
        return number_;
    });
}

TEST_F(Requests, GetStatusLeavesThemAsTheyAre) {
    release(3);
    for (flag_ = 0; flag_ == 0;) MPI_Request_get_status_any(count, requests_.data(), &number_, &flag_, &statuses_[0]);
    EXPECT_EQ(number_, 3);
    expect_received(3, statuses_[0]);
    release(2);
    for (flag_ = 0; flag_ == 0;) MPI_Request_get_status_all(count, requests_.data(), &flag_, statuses_.data());
    expect_all_statuses();
    MPI_Request_get_status_some(count, requests_.data(), &number_, indices_.data(), statuses_.data());
    EXPECT_EQ(number_, 2);
    expect_received(indices_[0], statuses_[0]);
    expect_received(indices_[1], statuses_[1]);
    MPI_Waitall(count, requests_.data(), statuses_.data());
    expect_all_statuses();
}

TEST(Request, WaitanyGivesEachOfManyOnce) {
    constexpr int count = 500;
    std::vector<int> values(count, -1);
    std::vector<MPI_Request> requests(count);
    for (int i = 0; i < count; ++i) requests[i] = post_int(values[i], previous_rank(), i);
    Sends sends;
    for (int i = 0; i < count; ++i) sends.add_int(i * 7 % count, next_rank(), i * 7 % count);
    for (int i = 0; i < count; ++i) {
        int index = -1;
        MPI_Waitany(count, requests.data(), &index, MPI_STATUS_IGNORE);
        EXPECT_EQ(std::exchange(values.at(index), -1), index);
    }
}

TEST(Request, AFailureAmongManyIsInItsStatus) {
    MPI_Comm comm;
    MPI_Comm_dup(world, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (const bool all : {true, false}) {
        std::array<int, 3> values{};
        std::array<MPI_Request, 3> requests{};
        Sends sends;
        for (int i = 0; i < 3; ++i) {
            requests[i] = post_int(values[i], previous_rank(), i, comm);
            sends.add(pattern(i == 1 ? 8 : 4, 0), next_rank(), i, comm);
        }
        for (int done = 0; done == 0;) MPI_Request_get_status_all(3, requests.data(), &done, MPI_STATUSES_IGNORE);
        std::array<MPI_Status, 3> statuses{};
        for (MPI_Status& status : statuses) status.MPI_ERROR = MPI_ERR_OTHER;
        std::array<int, 3> indices{};
        int finished = 3;
        EXPECT_EQ(class_of(all ? MPI_Waitall(3, requests.data(), statuses.data())
                               : MPI_Testsome(3, requests.data(), &finished, indices.data(), statuses.data())),
                  MPI_ERR_IN_STATUS);
        EXPECT_EQ(finished, 3);
        for (int i = 0; i < 3; ++i) {
            EXPECT_EQ(class_of(statuses[i].MPI_ERROR), i == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
            EXPECT_EQ(statuses[i].MPI_TAG, i);
            EXPECT_EQ(requests[i], MPI_REQUEST_NULL);
        }
    }
    MPI_Comm_free(&comm);
}

TEST(Completion, OfSeveralWritesSuccessToTheirStatuses) {
    std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, requests.data());
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    std::array<MPI_Status, 2> statuses{};
    for (MPI_Status& status : statuses) status.MPI_ERROR = MPI_ERR_OTHER;
    MPI_Waitall(2, requests.data(), statuses.data());
    for (const MPI_Status& status : statuses) EXPECT_EQ(status.MPI_ERROR, MPI_SUCCESS);
}

TEST(Request, FreedRequestsStillCarryTheirMessages) {
    for (const int size : typical_sizes) {
        const Bytes out = pattern(size, 1);
        Bytes in(size);
        MPI_Request request;
        MPI_Isend(out.data(), size, MPI_BYTE, next_rank(), 0, world, &request);
        MPI_Request_free(&request);
        EXPECT_EQ(request, MPI_REQUEST_NULL);
        expect_message(size, 1, previous_rank(), 0);

        request = post(in, previous_rank(), 1);
        MPI_Request_free(&request);
        MPI_Ssend(out.data(), size, MPI_BYTE, next_rank(), 1, world);
        Sends sends;
        sends.add_int(0, next_rank(), 1);
        receive_int(previous_rank(), 1);
        EXPECT_TRUE(in == out);
        MPI_Barrier(world);
    }
}

TEST(Request, MisuseIsRefused) {
    const ErrorsReturn errors_return;
    MPI_Request request = MPI_REQUEST_NULL;
    EXPECT_EQ(class_of(MPI_Start(&request)), MPI_ERR_REQUEST);
    EXPECT_EQ(class_of(MPI_Cancel(&request)), MPI_ERR_REQUEST);
    EXPECT_EQ(class_of(MPI_Request_free(&request)), MPI_ERR_REQUEST);
    EXPECT_EQ(class_of(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE)), MPI_ERR_COUNT);

    int value = 0;
    request = post_int(value, 0, 0);
    EXPECT_EQ(class_of(MPI_Start(&request)), MPI_ERR_REQUEST);
    MPI_Request stale = request;
    MPI_Cancel(&request);
    wait(request);
    EXPECT_EQ(class_of(MPI_Wait(&stale, MPI_STATUS_IGNORE)), MPI_ERR_REQUEST);

    MPI_Recv_init(&value, 1, MPI_INT, 0, 0, world, &request);
    MPI_Start(&request);
    EXPECT_EQ(class_of(MPI_Start(&request)), MPI_ERR_REQUEST);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
}

TEST(Status, HoldsWhatIsSet) {
    MPI_Status status{};
    MPI_Status_set_elements(&status, MPI_INT, 3);
    MPI_Status_set_source(&status, 4);
    MPI_Status_set_tag(&status, 5);
    MPI_Status_set_error(&status, MPI_ERR_IO);
    MPI_Status_set_cancelled(&status, 1);
    EXPECT_TRUE(cancelled(status));
    MPI_Status_set_cancelled(&status, 0);
    expect_status(status, 4, 5, 12);
    std::array<int, 3> fields{};
    MPI_Status_get_source(&status, &fields[0]);
    MPI_Status_get_tag(&status, &fields[1]);
    MPI_Status_get_error(&status, &fields[2]);
    EXPECT_EQ(fields, (std::array<int, 3>{4, 5, MPI_ERR_IO}));
}

/// A generalized request that writes down its callbacks: q for query, f for free, c or C for cancel.
struct Logged {
    explicit Logged(int query_code = MPI_SUCCESS, int free_code = MPI_SUCCESS)
        : query_code(query_code), free_code(free_code) {
        MPI_Grequest_start(on_query, on_free, on_cancel, this, &request);
    }

    static int on_query(void* state, MPI_Status* status) {
        auto& self = *static_cast<Logged*>(state);
        self.log += 'q';
        status->MPI_SOURCE = 3;
        status->MPI_TAG = 4;
        MPI_Status_set_elements(status, MPI_BYTE, 5);
        MPI_Status_set_cancelled(status, 0);
        return self.query_code;
    }

    static int on_free(void* state) {
        auto& self = *static_cast<Logged*>(state);
        self.log += 'f';
        return self.free_code;
    }

    static int on_cancel(void* state, int complete) {
        static_cast<Logged*>(state)->log += complete != 0 ? 'C' : 'c';
        return MPI_SUCCESS;
    }

    int query_code;
    int free_code;
    MPI_Request request = MPI_REQUEST_NULL;
    std::string log;
};

TEST(Generalized, CallsBackInTheStandardsOrder) {
    Logged logged;
    EXPECT_FALSE(finished(logged.request));
    MPI_Cancel(&logged.request);
    MPI_Grequest_complete(logged.request);
    MPI_Cancel(&logged.request);
    int done = 0;
    MPI_Request_get_status(logged.request, &done, MPI_STATUS_IGNORE);
    expect_status(wait(logged.request), 3, 4, 5);
    EXPECT_EQ(logged.log, "cCqqf");
}

TEST(Generalized, IsFreedByTheLaterOfFreeAndComplete) {
    Logged freed_first;
    const MPI_Request copy = freed_first.request;
    MPI_Request_free(&freed_first.request);
    EXPECT_EQ(freed_first.log, "");
    MPI_Grequest_complete(copy);
    EXPECT_EQ(freed_first.log, "f");

    Logged completed_first;
    MPI_Grequest_complete(completed_first.request);
    MPI_Request_free(&completed_first.request);
    EXPECT_EQ(completed_first.log, "f");
}

TEST(Generalized, ACallbacksErrorIsTheCalls) {
    const ErrorsReturn errors_return;
    Logged bad_query(MPI_ERR_IO);
    MPI_Grequest_complete(bad_query.request);
    EXPECT_EQ(class_of(MPI_Wait(&bad_query.request, MPI_STATUS_IGNORE)), MPI_ERR_IO);
    EXPECT_EQ(bad_query.log, "qf");

    Logged bad_free(MPI_SUCCESS, MPI_ERR_QUOTA);
    MPI_Grequest_complete(bad_free.request);
    MPI_Status status;
    EXPECT_EQ(class_of(MPI_Waitall(1, &bad_free.request, &status)), MPI_ERR_IN_STATUS);
    EXPECT_EQ(class_of(status.MPI_ERROR), MPI_ERR_QUOTA);
    EXPECT_EQ(bad_free.request, MPI_REQUEST_NULL);
}

}  // namespace
}  // namespace test
