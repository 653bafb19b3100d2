#include "rma/locks/target_lock.hpp"

#include <gtest/gtest.h>

#include <deque>

namespace {

using namespace weir;
using rma::LockType;
using Ticket = rma::TargetLock::Ticket;

class TargetLockTest : public testing::Test {
protected:
    static inline os::Nanoseconds now = 1;
    static os::Nanoseconds clock() { return now; }

    /// Lets time pass until the ticket is granted, or only a release can grant it.
    bool wait_for(Ticket ticket) {
        while (const auto deadline = lock.try_bypass(ticket, clock)) now = *deadline;
        return lock.is_granted(ticket);
    }

    rma::TargetLock lock;
};

TEST_F(TargetLockTest, ReadersAndWritersTakeTurns) {
    const Ticket first_reader = lock.enqueue(LockType::shared);
    const Ticket first_writer = lock.enqueue(LockType::exclusive);
    const Ticket second_writer = lock.enqueue(LockType::exclusive);
    const Ticket second_reader = lock.enqueue(LockType::shared);
    const std::vector order{first_reader, first_writer, second_reader, second_writer};
    for (std::size_t holder = 0; holder < order.size(); ++holder) {
        for (std::size_t other = holder; other < order.size(); ++other)
            EXPECT_EQ(lock.is_granted(order[other]), other == holder);
        EXPECT_EQ(lock.release(order[holder], clock), holder + 1 < order.size());
    }
}

TEST_F(TargetLockTest, NoReaderBypassesAWriterThatHolds) {
    ASSERT_TRUE(lock.is_granted(lock.enqueue(LockType::exclusive)));
    EXPECT_FALSE(wait_for(lock.enqueue(LockType::shared)));
}

TEST_F(TargetLockTest, ReadersThatAHolderWaitsForBypassTheWriterAtLittleCost) {
    const Ticket holder = lock.enqueue(LockType::shared);
    const Ticket writer = lock.enqueue(LockType::exclusive);
    const os::Nanoseconds start = now;
    for (int turn = 0; turn < 100'000; ++turn) {
        const Ticket reader = lock.enqueue(LockType::shared);
        ASSERT_TRUE(wait_for(reader));
        lock.release(reader, clock);
    }
    EXPECT_LT(now - start, 10 * os::millisecond);
    EXPECT_FALSE(lock.is_granted(writer));
    lock.release(holder, clock);
    EXPECT_TRUE(lock.is_granted(writer));
}

TEST_F(TargetLockTest, ReadersThatHandTheLockOnAreNotSlowedEverMore) {
    Ticket holder = lock.enqueue(LockType::shared);
    ASSERT_FALSE(lock.is_granted(lock.enqueue(LockType::exclusive)));
    const os::Nanoseconds start = now;
    for (int turn = 0; turn < 100; ++turn) {
        const Ticket next = lock.enqueue(LockType::shared);
        ASSERT_TRUE(wait_for(next));
        now += os::microsecond;
        lock.release(std::exchange(holder, next), clock);
    }
    EXPECT_LT(now - start, 200 * os::millisecond);
}

TEST_F(TargetLockTest, ReadersThatOverlapForEverStarveNoWriter) {
    constexpr os::Nanoseconds tick = 500 * os::microsecond;
    constexpr os::Nanoseconds hold = 2000 * tick;
    std::deque<std::pair<Ticket, os::Nanoseconds>> holders{{lock.enqueue(LockType::shared), now + hold}};
    const Ticket writer = lock.enqueue(LockType::exclusive);
    std::deque<Ticket> waiting;
    for (const os::Nanoseconds start = now; !lock.is_granted(writer); now += tick) {
        ASSERT_LT(now - start, 20 * hold);
        waiting.push_back(lock.enqueue(LockType::shared));
        std::ignore = lock.try_bypass(waiting.front(), clock);
        for (; !waiting.empty() && lock.is_granted(waiting.front()); waiting.pop_front())
            holders.emplace_back(waiting.front(), now + hold);
        for (; !holders.empty() && holders.front().second <= now; holders.pop_front())
            lock.release(holders.front().first, clock);
    }
    EXPECT_TRUE(holders.empty());
}

}  // namespace
