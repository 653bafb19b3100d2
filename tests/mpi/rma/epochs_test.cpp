// The ways to synchronise, and the calls in which a passive target makes progress.

#include "windows.hpp"

namespace {

using namespace test;

TEST(Epochs, FencesSeparateRounds) {
    for_each_flavor([](WindowFlavor flavor) {
        Window<int> win(flavor, 2);
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        for (int round = 0; round < 10; ++round) {
            const int value = 100 * round + rank_in();
            MPI_Put(&value, 1, MPI_INT, next_rank(), win.at(next_rank(), round % 2), 1, MPI_INT, win);
            MPI_Win_fence(0, win);
            EXPECT_EQ(win.memory[round % 2], 100 * round + previous_rank());
        }
    });
}

TEST(Epochs, PostStartCompleteWait) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int longest = 30'000;
        Window<int> win(flavor, longest);
        const Group origin({previous_rank()});
        const Group target({next_rank()});
        for (int round = 0; round < 6; ++round) {
            const int count = round % 2 == 0 ? 1 : longest;
            const int mode = round >= 4 ? MPI_MODE_NOCHECK : 0;
            const std::vector<int> sent = counting(count, round + rank_in());
            MPI_Win_post(origin, mode, win);
            if (mode != 0) MPI_Barrier(world);
            MPI_Win_start(target, mode, win);
            MPI_Put(sent.data(), count, MPI_INT, next_rank(), win.at(next_rank()), count, MPI_INT, win);
            MPI_Win_complete(win);
            if (round < 2) MPI_Win_wait(win);
            for (int ended = round < 2; ended == 0;) MPI_Win_test(win, &ended);
            EXPECT_TRUE(std::ranges::equal(win.memory.first(count), counting(count, round + previous_rank())));
        }
    });
}

TEST(Epochs, WaitEndsOnlyAfterEveryOrigin) {
    for_each_flavor([](WindowFlavor flavor) {
        Window<int> win(flavor, 1);
        const Group all(counting(size_of(), 0));
        const int one = 1;
        for (int round = 1; round <= 5; ++round) {
            MPI_Win_post(all, 0, win);
            MPI_Win_start(all, 0, win);
            for (int to = 0; to < size_of(); ++to)
                MPI_Accumulate(&one, 1, MPI_INT, to, win.at(to), 1, MPI_INT, MPI_SUM, win);
            MPI_Win_complete(win);
            MPI_Win_wait(win);
            EXPECT_EQ(win.memory[0], round * size_of());
        }
    });
}

TEST(Epochs, AnExclusiveLockKeepsOutEveryOther) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int rounds = 15;
        Window<int> win(flavor, 2);
        for (int round = 0; round < rounds; ++round) {
            int pair[2] = {};
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            for (int i = 0; i < 2; ++i) {
                MPI_Get(&pair[i], 1, MPI_INT, 0, win.at(0, i), 1, MPI_INT, win);
                MPI_Win_flush(0, win);
                ++pair[i];
                MPI_Put(&pair[i], 1, MPI_INT, 0, win.at(0, i), 1, MPI_INT, win);
                MPI_Win_flush(0, win);
            }
            MPI_Win_unlock(0, win);

            round % 2 == 0 ? MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win) : MPI_Win_lock_all(0, win);
            MPI_Get(pair, 2, MPI_INT, 0, win.at(0), 2, MPI_INT, win);
            round % 2 == 0 ? MPI_Win_unlock(0, win) : MPI_Win_unlock_all(win);
            EXPECT_EQ(pair[0], pair[1]);
        }
        MPI_Barrier(world);
        EXPECT_EQ(win.memory[1], rank_in() == 0 ? rounds * size_of() : 0);
    });
}

/// On several hosts, rank 1 releases rank 0's lock in shared memory, while the last rank waits for it by op message.
TEST(Epochs, ALockPassesFromALocalRankToAnyRank) {
    if (size_of() < 3) GTEST_SKIP() << "it takes three ranks";
    Window<int> win(WindowFlavor::allocated, 1);
    const int last = size_of() - 1;
    int value = 0;
    if (rank_in() == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(world);
    if (rank_in() == 1) {
        receive_int(last, 0);
        for (int turn = 0; turn < 20; ++turn) {
            send_int(0, 0, 0);
            value = receive_int(0, 0);
        }
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    } else if (rank_in() == 0) {
        for (int turn = 0; turn < 20; ++turn) send_int(receive_int(1, 0) + 42, 1, 0);
    } else if (rank_in() == last) {
        send_int(0, 1, 0);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
        EXPECT_EQ(value, 42);
    }
}

TEST(Epochs, SharedLocksAreHeldTogether) {
    for_each_flavor([](WindowFlavor flavor) {
        Window<int> win(flavor, 1);
        const int one = 1;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Accumulate(&one, 1, MPI_INT, 0, win.at(0), 1, MPI_INT, MPI_SUM, win);
        MPI_Win_flush_all(win);
        MPI_Barrier(world);
        int sum = 0;
        MPI_Get(&sum, 1, MPI_INT, 0, win.at(0), 1, MPI_INT, win);
        MPI_Win_flush_local(0, win);
        EXPECT_EQ(sum, size_of());
        MPI_Win_unlock(0, win);
    });
}

TEST(Progress, ATargetServesInAnyCall) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    int ignored = 0;
    MPI_Request null = MPI_REQUEST_NULL;
    const std::function<void(MPI_Win)> calls[] = {
        [&](MPI_Win win) { MPI_Win_sync(win); },
        [&](MPI_Win) { MPI_Iprobe(MPI_ANY_SOURCE, 0, world, &ignored, MPI_STATUS_IGNORE); },
        [&](MPI_Win) { MPI_Test(&null, &ignored, MPI_STATUS_IGNORE); },
        [&](MPI_Win) { MPI_Comm_rank(world, &ignored); },
    };
    for (const auto& call : calls) {
        Window<int> win(WindowFlavor::created, 1);
        const int value = 9;
        if (rank_in() == 1) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
            MPI_Win_unlock(0, win);
        }
        const volatile int& flag = win.memory[0];
        while (rank_in() == 0 && flag == 0) call(win);
        EXPECT_EQ(win.memory[0], rank_in() == 0 ? value : 0);
    }
}

/// Under WEIR_CHECK, the reply must not be taken for the message that the program is sending.
TEST(Progress, ATargetServesAStridedGetInsideASend) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    constexpr int rows = 4096;
    Window<int> win(WindowFlavor::created, 2 * rows);
    for (int row = 0; row < rows; ++row) win.memory[2 * row] = row;
    MPI_Datatype column;
    MPI_Type_vector(rows, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Barrier(world);
    if (rank_in() == 0) MPI_Ssend(&rows, 1, MPI_INT, 1, 0, world);
    if (rank_in() == 1) {
        std::vector<int> values(rows);
        MPI_Probe(0, 0, world, MPI_STATUS_IGNORE);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Get(values.data(), rows, MPI_INT, 0, 0, 1, column, win);
        MPI_Win_unlock(0, win);
        EXPECT_EQ(receive_int(0, 0), rows);
        EXPECT_EQ(values, counting(rows, 0));
    }
    MPI_Type_free(&column);
}

TEST(Progress, ALoopOnAMappedWindowMovesMessages) {
    Window<int> win(WindowFlavor::allocated, 1);
    const int one = 1;
    int value = 0;
    MPI_Request request = post_int(value, previous_rank(), 0);
    in_lock_all_epoch(win, [&] {
        if (rank_in() == 0) {
            MPI_Request sending;
            MPI_Issend(&one, 1, MPI_INT, next_rank(), 0, world, &sending);
            for (int senders = 0; senders < size_of() - 1; MPI_Win_flush(0, win)) {
                MPI_Fetch_and_op(nullptr, &senders, MPI_INT, 0, 0, MPI_NO_OP, win);
            }
            wait(sending);
        } else {
            MPI_Ssend(&one, 1, MPI_INT, next_rank(), 0, world);
            MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
        }
    });
    wait(request);
    EXPECT_EQ(value, 1);
}

TEST(Errors, CallsThatTheOpenEpochsForbid) {
    Window<int> win(WindowFlavor::allocated, 1);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    const Group none({});
    const int self = rank_in();
    const auto put = [&](int to) { return MPI_Put(&self, 1, MPI_INT, to, 0, 1, MPI_INT, win); };
    const auto refused = [](int code) { return class_of(code) == MPI_ERR_RMA_SYNC; };
    MPI_Win handle = win;

    EXPECT_TRUE(refused(put(self)));
    EXPECT_TRUE(refused(MPI_Win_unlock(self, win)));
    EXPECT_TRUE(refused(MPI_Win_unlock_all(win)));
    EXPECT_TRUE(refused(MPI_Win_flush(self, win)));
    EXPECT_TRUE(refused(MPI_Win_complete(win)));
    EXPECT_TRUE(refused(MPI_Win_wait(win)));
    EXPECT_EQ(class_of(MPI_Win_lock(-7, self, 0, win)), MPI_ERR_LOCKTYPE);
    EXPECT_EQ(class_of(MPI_Win_lock_all(1, win)), MPI_ERR_ASSERT);

    MPI_Win_lock(MPI_LOCK_SHARED, self, 0, win);
    EXPECT_TRUE(refused(MPI_Win_lock(MPI_LOCK_SHARED, self, 0, win)));
    EXPECT_TRUE(refused(MPI_Win_lock_all(0, win)));
    EXPECT_TRUE(refused(MPI_Win_start(none, 0, win)));
    EXPECT_TRUE(refused(MPI_Win_fence(0, win)));
    EXPECT_TRUE(refused(MPI_Win_free(&handle)));
    EXPECT_EQ(refused(put(next_rank())), size_of() > 1);
    EXPECT_EQ(MPI_Win_unlock(self, win), MPI_SUCCESS);

    MPI_Win_start(none, 0, win);
    EXPECT_TRUE(refused(put(self)));
    EXPECT_EQ(MPI_Win_complete(win), MPI_SUCCESS);

    MPI_Win_fence(0, win);
    EXPECT_EQ(put(self), MPI_SUCCESS);
    EXPECT_TRUE(refused(MPI_Win_lock_all(0, win)));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    EXPECT_TRUE(refused(put(self)));
}

}  // namespace
