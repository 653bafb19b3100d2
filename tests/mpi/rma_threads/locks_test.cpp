// Threads that take locks of one window.

#include <unistd.h>

#include <thread>

#include "mpi/rma/windows.hpp"

int required_thread_level() { return MPI_THREAD_MULTIPLE; }

namespace {

using namespace test;

void count_up(const Window<int>& win, int rank) {
    int value = 0;
    MPI_Get(&value, 1, MPI_INT, rank, win.at(rank), 1, MPI_INT, win);
    MPI_Win_flush(rank, win);
    ++value;
    MPI_Put(&value, 1, MPI_INT, rank, win.at(rank), 1, MPI_INT, win);
    MPI_Win_flush_all(win);
}

TEST(ThreadsWithLocks, EachLocksItsOwnTargetBesideLockAll) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int rounds = 20;
        Window<int> win(flavor, 1);
        std::vector<std::jthread> threads;
        for (int target = 0; rank_in() != 0 && target < size_of(); ++target) {
            threads.emplace_back([&win, target] {
                for (int round = 0; round < rounds; ++round) {
                    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
                    count_up(win, target);
                    MPI_Win_unlock(target, win);
                }
            });
        }
        for (int round = 0; rank_in() == 0 && round < rounds; ++round) {
            MPI_Win_lock_all(0, win);
            for (int target = 0; target < size_of(); ++target) count_up(win, target);
            MPI_Win_unlock_all(win);
        }
        threads.clear();
        MPI_Barrier(world);
        EXPECT_EQ(win.memory[0], rounds * size_of());
    });
}

/// Rank 1 holds the lock that one thread of rank 0 waits for, until the other thread has flushed.
TEST(ThreadsWithLocks, OneThatWaitsForALockHoldsUpNoFlush) {
    if (size_of() < 3) GTEST_SKIP() << "it takes three ranks";
    for_each_flavor([](WindowFlavor flavor) {
        Window<int> win(flavor, 1);
        if (rank_in() == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Barrier(world);
        if (rank_in() == 0) {
            const std::jthread waiting([&] {
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
                MPI_Win_unlock(1, win);
            });
            usleep(5000);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win);
            count_up(win, 2);
            MPI_Win_unlock(2, win);
            send_int(0, 1, 0);
        } else if (rank_in() == 1) {
            receive_int(0, 0);
            MPI_Win_unlock(1, win);
        }
        MPI_Barrier(world);
        EXPECT_EQ(win.memory[0], rank_in() == 2 ? 1 : 0);
    });
}

}  // namespace
