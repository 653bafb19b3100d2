// Seeded programs that count on buffering, in jobs whose standstills cannot be proven: ranks poll, have idle threads,
// and keep up other traffic. WEIR_TEST_SEEDS=N runs more of them.

#include <cstdlib>
#include <future>
#include <thread>

#include "random/rng.hpp"
#include "support/messages.hpp"

int required_thread_level() { return MPI_THREAD_MULTIPLE; }

namespace test {
namespace {

using model::Rng;

enum Tag { data_tag, done_tag, chatter_tag };
enum class Operation : std::uint8_t { send, wait, test, wait_any, persistent, bcast, gather, ibcast, count };
enum class Waiting : std::uint8_t { receive, any_source, test, probe, matched_probe, chatter, count };

struct Step {
    Operation operation;
    int partner;
    int bytes;
};

/// One rank runs ahead through all its steps, and then tells the others, which only then do their parts of them.
class Program {
public:
    explicit Program(model::Seed seed) : rng_(seed), leader_(rng_.below(size_of())) {
        for (int runs = rng_.between(1, 6); runs > 0; --runs) {
            const Step step{static_cast<Operation>(rng_.below(static_cast<int>(Operation::count))),
                            (leader_ + rng_.between(1, size_of() - 1)) % size_of(),
                            rng_.one_of({0, 8, 3'000, 20'000, 100'000, 400'000})};
            steps_.insert(steps_.end(), rng_.between(1, std::min(3'000, 2'000'000 / (step.bytes + 1))), step);
        }
        // Other ranks may forward the blocks of a gather, so a gather runs between two ranks only.
        for (int rank = 0; rank < size_of(); ++rank) {
            MPI_Comm pair = MPI_COMM_NULL;
            const bool member = rank != leader_ && (rank_in() == rank || rank_in() == leader_);
            MPI_Comm_split(world, member ? 0 : MPI_UNDEFINED, rank_in() == leader_ ? 1 : 0, &pair);
            pairs_.push_back(pair);
        }
    }
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program() {
        for (MPI_Comm& pair : pairs_) {
            if (pair != MPI_COMM_NULL) MPI_Comm_free(&pair);
        }
    }

    void run() {
        Rng own(rng_.next(), rank_in());
        if (rank_in() != leader_) await_leader(static_cast<Waiting>(own.below(static_cast<int>(Waiting::count))));
        for (int index = 0; index < std::ssize(steps_); ++index) {
            if (rank_in() == leader_) lead(steps_[index], index);
            if (rank_in() == steps_[index].partner) follow(steps_[index], index);
        }
        for (int rank = 0; rank < size_of() && rank_in() == leader_; ++rank) {
            if (rank != leader_) send_int(0, rank, done_tag);
        }
    }

private:
    void lead(const Step& step, int index) const {
        Bytes data = pattern(step.bytes, index);
        const MPI_Comm pair = pairs_[step.partner];
        MPI_Request request = MPI_REQUEST_NULL;
        int which = 0;
        switch (step.operation) {
            case Operation::send: MPI_Send(data.data(), step.bytes, MPI_BYTE, step.partner, data_tag, world); break;
            case Operation::bcast: MPI_Bcast(data.data(), step.bytes, MPI_BYTE, 1, pair); break;
            case Operation::gather: MPI_Gather(data.data(), step.bytes, MPI_BYTE, nullptr, 0, MPI_BYTE, 0, pair); break;
            case Operation::ibcast: MPI_Ibcast(data.data(), step.bytes, MPI_BYTE, 1, pair, &request); break;
            case Operation::persistent:
                MPI_Send_init(data.data(), step.bytes, MPI_BYTE, step.partner, data_tag, world, &request);
                MPI_Start(&request);
                break;
            default: MPI_Isend(data.data(), step.bytes, MPI_BYTE, step.partner, data_tag, world, &request);
        }
        while (step.operation == Operation::test && !finished(request)) continue;
        if (step.operation == Operation::wait_any) MPI_Waitany(1, &request, &which, MPI_STATUS_IGNORE);
        wait(request);
        if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
        std::fill(data.begin(), data.end(), 0);
    }

    void follow(const Step& step, int index) const {
        const MPI_Comm pair = pairs_[step.partner];
        Bytes data(2 * static_cast<std::size_t>(step.bytes));
        MPI_Request request = MPI_REQUEST_NULL;
        std::uint8_t* second_half = data.data() + step.bytes;
        switch (step.operation) {
            case Operation::bcast: MPI_Bcast(second_half, step.bytes, MPI_BYTE, 1, pair); break;
            case Operation::ibcast: MPI_Ibcast(second_half, step.bytes, MPI_BYTE, 1, pair, &request); break;
            case Operation::gather:
                MPI_Gather(MPI_IN_PLACE, 0, MPI_BYTE, data.data(), step.bytes, MPI_BYTE, 0, pair);
                break;
            default: MPI_Irecv(second_half, step.bytes, MPI_BYTE, leader_, data_tag, world, &request);
        }
        wait(request);
        EXPECT_TRUE(Bytes(second_half, second_half + step.bytes) == pattern(step.bytes, index)) << "step " << index;
    }

    void await_leader(Waiting how) const {
        int value = 0;
        int found = 0;
        MPI_Message message = MPI_MESSAGE_NULL;
        switch (how) {
            case Waiting::receive: receive_int(leader_, done_tag); break;
            case Waiting::any_source: receive_int(MPI_ANY_SOURCE, done_tag); break;
            case Waiting::probe:
                while (found == 0) MPI_Iprobe(leader_, done_tag, world, &found, MPI_STATUS_IGNORE);
                receive_int(leader_, done_tag);
                break;
            case Waiting::matched_probe:
                MPI_Mprobe(leader_, done_tag, world, &message, MPI_STATUS_IGNORE);
                MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
                break;
            default:
                for (MPI_Request request = post_int(value, leader_, done_tag); !finished(request);) {
                    if (how != Waiting::chatter) continue;
                    send_int(0, rank_in(), chatter_tag);
                    receive_int(rank_in(), chatter_tag);
                }
        }
    }

    Rng rng_;
    int leader_;
    std::vector<Step> steps_;
    /// A communicator for the leader, as rank 1, with each other rank.
    std::vector<MPI_Comm> pairs_;
};

TEST(RandomPrograms, ThatCountOnBufferingFinish) {
    if (size_of() < 2) GTEST_SKIP() << "it needs two ranks";
    std::promise<void> over;
    std::thread idle([ended = over.get_future()] { ended.wait(); });
    const char* wanted = std::getenv("WEIR_TEST_SEEDS");
    const int seeds = wanted != nullptr ? std::stoi(wanted) : 12;
    for (int seed = 0; seed < seeds; ++seed) {
        SCOPED_TRACE(testing::Message() << "seed " << seed);
        Program(1000 * size_of() + seed).run();
    }
    over.set_value();
    idle.join();
}

}  // namespace
}  // namespace test
