// Locks of different kinds used together. Each test ends only if every request that no holder excludes is granted.

#include <unistd.h>

#include "windows.hpp"

namespace {

using namespace test;

int fetch(const Window<int>& win, int rank) {
    int value = 0;
    MPI_Get(&value, 1, MPI_INT, rank, win.at(rank), 1, MPI_INT, win);
    MPI_Win_flush(rank, win);
    return value;
}

/// Not atomic, so the caller must hold an exclusive lock.
void add(const Window<int>& win, int rank, int amount) {
    const int sum = fetch(win, rank) + amount;
    MPI_Put(&sum, 1, MPI_INT, rank, win.at(rank), 1, MPI_INT, win);
    MPI_Win_flush(rank, win);
}

void add_under_lock(const Window<int>& win, int rank) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    add(win, rank, 1);
    MPI_Win_unlock(rank, win);
}

/// Takes a shared lock on one rank or on all, for its lifetime.
class Reading {
public:
    Reading(MPI_Win win, int rank, bool all) : win_(win), rank_(rank), all_(all) {
        all_ ? MPI_Win_lock_all(0, win_) : MPI_Win_lock(MPI_LOCK_SHARED, rank_, 0, win_);
    }
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading() { all_ ? MPI_Win_unlock_all(win_) : MPI_Win_unlock(rank_, win_); }

private:
    MPI_Win win_;
    int rank_;
    bool all_;
};

/// Gives another rank's request time to queue up, and serves it. The results do not depend on this timing.
void serve_briefly() {
    int found = 0;
    for (int turn = 0; turn < 4; ++turn, usleep(500)) MPI_Iprobe(MPI_ANY_SOURCE, 99, world, &found, MPI_STATUS_IGNORE);
}

TEST(Locks, LockAllBesideExclusiveLocksInEitherOrder) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    for_each_flavor([](WindowFlavor flavor) {
        for (const bool ascending : {true, false}) {
            Window<int> win(flavor, 1);
            for (int round = 0; round < 25; ++round) {
                if (rank_in() % 2 == 0) {
                    const Reading reading(win, 0, true);
                    int sum = 0;
                    for (int step = 0; step < size_of(); ++step) sum += fetch(win, (rank_in() + step) % size_of());
                    EXPECT_EQ(sum, 0);
                    continue;
                }
                int pair[] = {(rank_in() + round) % size_of(), (rank_in() + round + 1) % size_of()};
                if ((pair[0] < pair[1]) != ascending) std::swap(pair[0], pair[1]);
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, pair[0], 0, win);
                add(win, pair[0], -round);
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, pair[1], 0, win);
                add(win, pair[1], round);
                for (const int rank : pair) MPI_Win_unlock(rank, win);
            }
        }
    });
}

TEST(Locks, LockAllHoldsEveryRankWhenItReturns) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    for_each_flavor([](WindowFlavor flavor) {
        Window<int> win(flavor, 1);
        const int last = size_of() - 1;
        if (rank_in() == 0) {
            MPI_Win_lock_all(0, win);
            send_int(0, last, 0);
            serve_briefly();
            EXPECT_EQ(fetch(win, last), 0);
            MPI_Win_unlock_all(win);
            send_int(0, last, 0);
        } else if (rank_in() == last) {
            receive_int(0, 0);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, win);
            add(win, last, 1);
            receive_int(0, 0);
            MPI_Win_unlock(last, win);
        }
    });
}

/// Rank 0 holds `first`, the last rank asks for `blocked`, and rank 0 waits for rank 1 to get `second`.
void bypass_a_waiting_request(WindowFlavor flavor, int first, int blocked, int second) {
    constexpr int all = -1;
    Window<int> win(flavor, 1);
    const int last = size_of() - 1;
    const int kind = rank_in() == 0 ? first : rank_in() == 1 ? second : blocked;
    // An exclusive lock that bypasses must be on a different target than the first lock.
    const int target = rank_in() == 1 && kind == MPI_LOCK_EXCLUSIVE ? 0 : last - 1;
    const auto lock = [&] { return kind == all ? MPI_Win_lock_all(0, win) : MPI_Win_lock(kind, target, 0, win); };
    const auto unlock = [&] { return kind == all ? MPI_Win_unlock_all(win) : MPI_Win_unlock(target, win); };
    if (rank_in() == 0) lock();
    MPI_Barrier(world);
    if (rank_in() == 0) {
        receive_int(1, 0);
        if (blocked == MPI_LOCK_EXCLUSIVE) {
            EXPECT_EQ(fetch(win, target), 0);
        }
        unlock();
    } else if (rank_in() == 1) {
        serve_briefly();
        for (int round = 0; round < 12; ++round) {
            EXPECT_EQ(lock(), MPI_SUCCESS);
            unlock();
        }
        send_int(0, 0, 0);
    } else if (rank_in() == last) {
        lock();
        if (kind == MPI_LOCK_EXCLUSIVE) add(win, target, 1);
        unlock();
    }
}

TEST(Locks, ARequestThatWaitsKeepsOutNoneThatItsHolderWaitsFor) {
    if (size_of() < 3) GTEST_SKIP() << "it takes three ranks";
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int all = -1;
        for (const int first : {int{MPI_LOCK_SHARED}, all}) {
            for (const int second : {int{MPI_LOCK_SHARED}, all})
                bypass_a_waiting_request(flavor, first, MPI_LOCK_EXCLUSIVE, second);
        }
        bypass_a_waiting_request(flavor, MPI_LOCK_EXCLUSIVE, all, MPI_LOCK_EXCLUSIVE);
    });
}

TEST(Locks, PollingUnderALockStarvesNobody) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int writes = 5;
        for (const bool all : {false, true}) {
            Window<int> win(flavor, 1);
            for (int done = 0; rank_in() == 1 && done < writes; ++done) add_under_lock(win, 0);
            for (int seen = 0; rank_in() != 1 && seen < writes;) {
                const Reading reading(win, 0, all);
                seen = fetch(win, 0);
                usleep(300);
                EXPECT_EQ(fetch(win, 0), seen);
            }
        }
    });
}

TEST(Locks, ExclusiveLocksInALoopDoNotStarveLockAll) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    for_each_flavor([](WindowFlavor flavor) {
        Window<int> win(flavor, 1);
        constexpr int stop = 7;
        if (rank_in() == 0) {
            serve_briefly();
            const Reading reading(win, 0, true);
            MPI_Put(&stop, 1, MPI_INT, 0, win.at(0), 1, MPI_INT, win);
        }
        for (int seen = 0; seen != stop;) {
            if (rank_in() != 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank_in(), 0, win);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            seen = fetch(win, 0);
            EXPECT_TRUE(seen == 0 || seen == stop);
            MPI_Win_unlock(0, win);
            if (rank_in() != 0) MPI_Win_unlock(rank_in(), win);
        }
    });
}

}  // namespace
