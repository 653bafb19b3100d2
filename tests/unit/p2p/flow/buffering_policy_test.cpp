// When messages are buffered and budgets grow, on a clock that the test moves.

#include "p2p/flow/buffering_policy.hpp"

#include <gtest/gtest.h>

#include "../simulated_job.hpp"

namespace weir::p2p::test {
namespace {

using os::millisecond;
using os::second;

Count host_memory() { return 64 * mib; }

/// Rank 1 sends to rank 0. Each rank waits for a request, polls, or is outside MPI.
class Buffering : public testing::Test {
protected:
    static constexpr int ranks = 4;
    static constexpr Count budget = mib;
    static constexpr Count long_message = 300 * kib;

    Buffering() : job_(std::vector<Count>(ranks, budget), 64) {
        for (int rank = 0; rank < ranks; ++rank) {
            policies_.emplace_back(job_[rank], job_.budget(rank), Settings{}, BufferingPolicy::Config{{0, rank}, ranks},
                                   HostMemory{grown_, ranks, ranks, host_memory, host_memory});
        }
        job_.on_monitor_frame = [this](int from, int to, const SimulatedJob::Frame& frame) {
            const wire::FrameKind kind = wire::kind_of(frame.header);
            if (kind == wire::FrameKind::trace) policies_[to].tracer.on_trace(wire::read<wire::Trace>(frame.payload));
            if (kind == wire::FrameKind::trace_reply) policies_[to].tracer.on_trace_reply(*job_.peer(to, from));
            if (kind == wire::FrameKind::warning) ++warnings;
        };
    }
    ~Buffering() override { job_.close(); }

    void polls(int rank) { activities_[rank] = {.inside = true}; }
    void waits(int rank, int source, int tag = 99) { activities_[rank] = {true, &receive(rank, source, tag), now_}; }
    void leaves(int rank) { activities_[rank] = {}; }

    ReceiveRequest& receive(int rank, int source, int tag) {
        ReceiveRequest& request = receives_.emplace_back(ReceiveArgs{
            {job_.peer(rank, source), {0, source, tag}}, datatype::bytes_at(received_.data(), long_message)});
        job_[rank].receiver.start(request);
        return request;
    }

    /// Rank 1 makes blocking sends, one after the other, while time passes.
    void sends(Count messages, Count bytes, SendMode mode = SendMode::standard) {
        unsent_ = messages;
        message_ = {job_.peer(1, 0), {0, 1, 0}, datatype::bytes_at(data_.data(), bytes), mode};
    }
    [[nodiscard]] bool all_sent() const { return unsent_ == 0 && send_.done(); }

    void pass(os::Nanoseconds time, os::Nanoseconds step) {
        for (const os::Nanoseconds end = now_ + time; now_ < end; now_ += step) {
            for (std::size_t frames = SIZE_MAX; std::exchange(frames, job_.frames_delivered()) != frames;) {
                for (; unsent_ > 0 && send_.done(); --unsent_) {
                    send_.prepare(message_);
                    job_[1].sender.start(send_);
                    job_.settle();
                    activities_[1] = {true, &send_, now_};
                }
                for (int rank = 0; rank < ranks; ++rank) run_tick(rank);
                job_.settle();
            }
        }
    }

    [[nodiscard]] Count limit() { return job_.budget(0).limit(); }

    int warnings = 0;

private:
    struct Activity {
        bool inside = false;
        Request* awaited = nullptr;
        os::Nanoseconds since = 0;
    };

    void run_tick(int rank) {
        const Activity& activity = activities_[rank];
        const auto awaited = [&](FunctionRef<void(Request&)> visit) {
            if (activity.awaited != nullptr && !activity.awaited->done()) visit(*activity.awaited);
        };
        IdleTick tick{awaited, now_, activity.since};
        if (activity.inside) policies_[rank].on_tick(tick);
    }

    std::vector<std::byte> data_ = std::vector<std::byte>(long_message);
    std::vector<std::byte> received_ = data_;
    SendRequest send_;
    std::deque<ReceiveRequest> receives_;
    SimulatedJob job_;
    std::atomic<Count> grown_ = 0;
    std::deque<BufferingPolicy> policies_;
    std::array<Activity, ranks> activities_;
    SendArgs message_;
    Count unsent_ = 0;
    os::Nanoseconds now_ = second;
};

constexpr os::Nanoseconds coarse = 50 * millisecond;

TEST_F(Buffering, LongMessagesAreBufferedWithinMilliseconds) {
    sends(2, long_message);
    polls(0);
    pass(5 * millisecond, millisecond);
    EXPECT_TRUE(all_sent());
    EXPECT_EQ(limit(), budget);
}

TEST_F(Buffering, CollectivesBeyondTheRunAheadLimitAreBuffered) {
    sends(2000, 4, SendMode::collective);
    waits(0, 2);
    pass(5 * millisecond, millisecond);
    EXPECT_TRUE(all_sent());
}

TEST_F(Buffering, ASynchronousSendIsNeverBuffered) {
    sends(1, 4, SendMode::synchronous);
    polls(0);
    pass(30 * second, coarse);
    EXPECT_FALSE(all_sent());
}

TEST_F(Buffering, APairWaitsOnceBeforeTheBudgetGrows) {
    sends(50, long_message);
    polls(0);
    pass(9 * second, coarse);
    EXPECT_EQ(limit(), budget);
    pass(3 * second, coarse);
    EXPECT_TRUE(all_sent());
    EXPECT_EQ(limit(), 16 * budget);
    EXPECT_EQ(warnings, 1);
}

TEST_F(Buffering, AReceiverThatConsumesDoesNotGrow) {
    sends(5000, kib);
    polls(0);
    for (int received = 0; received < 10; ++received) {
        pass(8 * second, coarse);
        ASSERT_TRUE(receive(0, 1, 0).done());
    }
    EXPECT_EQ(limit(), budget);
}

TEST_F(Buffering, AReceiverThatWaitsForARankOutsideMpiDoesNotGrow) {
    sends(5000, kib);
    waits(0, 2);
    waits(2, 3);
    pass(100 * second, coarse);
    polls(0);
    pass(second, coarse);
    EXPECT_EQ(limit(), budget);
}

TEST_F(Buffering, AReceiverThatWaitsForTheSenderThroughOthersGrows) {
    sends(5000, kib);
    waits(0, 2);
    waits(2, 3);
    pass(20 * second, coarse);
    waits(3, 1);
    pass(2 * second, coarse);
    EXPECT_TRUE(all_sent());
}

TEST_F(Buffering, AReceiverThatWaitsForAPollingRankGrows) {
    sends(5000, kib);
    waits(0, 2);
    polls(2);
    pass(14 * second, coarse);
    EXPECT_TRUE(all_sent());
}

TEST_F(Buffering, TimeOutsideMpiHardlyCounts) {
    sends(5000, kib);
    for (int visits = 0; visits < 3; ++visits) {
        polls(0);
        pass(2 * coarse, coarse);
        leaves(0);
        pass(60 * second, second);
    }
    EXPECT_EQ(limit(), budget);
}

}  // namespace
}  // namespace weir::p2p::test
