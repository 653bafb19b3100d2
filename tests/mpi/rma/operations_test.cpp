// Puts, gets, accumulates and atomics, on every kind of window.

#include <array>

#include "windows.hpp"

namespace {

using namespace test;

/// A committed type that is freed at the end of the scope.
class Type {
public:
    explicit Type(MPI_Datatype type) : type_(type) { MPI_Type_commit(&type_); }
    Type(const Type&) = delete;
    Type& operator=(const Type&) = delete;
    ~Type() { MPI_Type_free(&type_); }

    operator MPI_Datatype() const { return type_; }

private:
    MPI_Datatype type_;
};

Type every_other(int count) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, 2, MPI_INT, &type);
    return Type(type);
}

/// One int in each group of four, from the last group to the first, in no regular pattern.
int scattered_index(int index, int count) { return 4 * (count - 1 - index) + index * index / 7 % 4; }

Type scattered(int count) {
    std::vector<int> indices(count);
    for (int i = 0; i < count; ++i) indices[i] = scattered_index(i, count);
    MPI_Datatype type;
    MPI_Type_create_indexed_block(count, 1, indices.data(), MPI_INT, &type);
    return Type(type);
}

TEST(Transfers, PutsAndGetsOfEveryLength) {
    for_each_flavor([](WindowFlavor flavor) {
        Window<std::uint8_t> win(flavor, 300'001);
        const int to = next_rank();
        for (const int size : {0, 1, 4, 8, 1000, 8128, 8129, 20'000, 300'000}) {
            const Bytes sent = pattern(size, rank_in());
            Bytes back(size);
            in_lock_all_epoch(win, [&] {
                MPI_Put(sent.data(), size, MPI_BYTE, to, win.at(to, 1), size, MPI_BYTE, win);
                MPI_Win_flush(to, win);
                MPI_Get(back.data(), size, MPI_BYTE, to, win.at(to, 1), size, MPI_BYTE, win);
            });
            EXPECT_TRUE(back == sent) << size;
            EXPECT_TRUE(std::ranges::equal(win.memory.subspan(1, size), pattern(size, previous_rank()))) << size;
            EXPECT_EQ(win.memory[0], 0);
        }
    });
}

TEST(Transfers, ManySmallPutsToRanksInTurn) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int each = 600;
        Window<int> win(flavor, each * size_of());
        const std::vector<int> values = counting(each, each * rank_in());
        in_lock_all_epoch(win, [&] {
            for (int run = 0; run < each; run += 200) {
                for (int to = 0; to < size_of(); ++to) {
                    for (int i = run; i < run + 200; ++i) {
                        MPI_Put(&values[i], 1, MPI_INT, to, win.at(to, values[i]), 1, MPI_INT, win);
                    }
                }
            }
        });
        EXPECT_EQ(win.contents(), counting(each * size_of(), 0));
    });
}

TEST(Transfers, DerivedTypesOnBothSides) {
    for_each_flavor([](WindowFlavor flavor) {
        for (const int count : {3, 2500}) {
            Window<int> win(flavor, 4 * count);
            const Type here = every_other(count);
            const Type there = scattered(count);
            const int to = next_rank();
            const std::vector<int> sent = counting(2 * count, 1);
            std::vector<int> back(2 * count);
            in_lock_all_epoch(win, [&] {
                MPI_Put(sent.data(), 1, here, to, win.at(to), 1, there, win);
                MPI_Win_flush(to, win);
                MPI_Accumulate(sent.data(), 1, here, to, win.at(to), 1, there, MPI_SUM, win);
                MPI_Win_flush(to, win);
                MPI_Get(back.data(), 1, here, to, win.at(to), 1, there, win);
            });
            std::vector<int> expected_here(2 * count);
            std::vector<int> expected_there(4 * count);
            for (int i = 0; i < count; ++i)
                expected_here[2 * i] = expected_there[scattered_index(i, count)] = 4 * i + 2;
            EXPECT_EQ(back, expected_here);
            EXPECT_EQ(win.contents(), expected_there);
        }
    });
}

TEST(Transfers, ATypeMayBeFreedWhileItsOperationIsUnderWay) {
    constexpr int count = 30'000;
    Window<int> win(WindowFlavor::created, 2 * count);
    const std::vector<int> sent = counting(2 * count, 0);
    in_lock_all_epoch(win,
                      [&] { MPI_Put(sent.data(), 1, every_other(count), next_rank(), 0, 1, every_other(count), win); });
    for (int i = 0; i < 2 * count; ++i) ASSERT_EQ(win.memory[i], i % 2 == 0 ? i : 0);
}

TEST(Transfers, RequestsCompleteAtTheOrigin) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int count = 20'000;
        Window<int> win(flavor, count);
        const int to = next_rank();
        in_lock_all_epoch(win, [&] {
            std::vector<int> data = counting(count, 0);
            std::vector<int> old(count);
            MPI_Request request;
            MPI_Rput(data.data(), count, MPI_INT, to, win.at(to), count, MPI_INT, win, &request);
            wait(request);
            std::fill(data.begin(), data.end(), 1);
            MPI_Win_flush(to, win);
            MPI_Raccumulate(data.data(), count, MPI_INT, to, win.at(to), count, MPI_INT, MPI_SUM, win, &request);
            wait(request);
            MPI_Rget_accumulate(data.data(), count, MPI_INT, old.data(), count, MPI_INT, to, win.at(to), count, MPI_INT,
                                MPI_SUM, win, &request);
            while (!finished(request)) continue;
            EXPECT_EQ(old, counting(count, 1));
            MPI_Win_flush(to, win);
            MPI_Rget(old.data(), count, MPI_INT, to, win.at(to), count, MPI_INT, win, &request);
            wait(request);
            EXPECT_EQ(old, counting(count, 2));
        });
    });
}

template <class T>
void expect_distinct_tickets(WindowFlavor flavor, MPI_Datatype type) {
    constexpr int each = 20;
    Window<T> win(flavor, 1);
    const int owner = size_of() - 1;
    std::vector<T> tickets(each * size_of());
    const T one = 1;
    in_lock_all_epoch(win, [&] {
        for (int i = 0; i < each; ++i)
            MPI_Fetch_and_op(&one, &tickets[each * rank_in() + i], type, owner, win.at(owner), MPI_SUM, win);
    });
    EXPECT_TRUE(std::is_sorted(&tickets[each * rank_in()], &tickets[each * rank_in()] + each));
    MPI_Allgather(MPI_IN_PLACE, 0, type, tickets.data(), each, type, world);
    std::sort(tickets.begin(), tickets.end());
    for (int i = 0; i < each * size_of(); ++i) ASSERT_EQ(tickets[i], static_cast<T>(i));
}

TEST(Atomics, FetchAndAddGivesEachValueOnce) {
    for_each_flavor([](WindowFlavor flavor) {
        expect_distinct_tickets<short>(flavor, MPI_SHORT);
        expect_distinct_tickets<int>(flavor, MPI_INT);
        expect_distinct_tickets<long>(flavor, MPI_LONG);
        expect_distinct_tickets<double>(flavor, MPI_DOUBLE);
    });
}

TEST(Atomics, SingleAndLongAccumulatesLoseNothing) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int count = 3000;
        constexpr int rounds = 10;
        constexpr int singles = 30;
        Window<long> win(flavor, count);
        const std::vector<long> ones(count, 1);
        in_lock_all_epoch(win, [&] {
            for (int round = 0; round < rounds; ++round) {
                MPI_Accumulate(ones.data(), count, MPI_LONG, 0, win.at(0), count, MPI_LONG, MPI_SUM, win);
                for (int i = 0; i < singles; ++i)
                    MPI_Accumulate(ones.data(), 1, MPI_LONG, 0, win.at(0), 1, MPI_LONG, MPI_SUM, win);
            }
        });
        std::vector<long> expected(count, rounds * size_of());
        expected[0] *= 1 + singles;
        if (rank_in() == 0) {
            EXPECT_EQ(win.contents(), expected);
        }
    });
}

TEST(Atomics, AccumulatesKeepTheirOrder) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int count = 5000;
        Window<int> win(flavor, count);
        const int to = next_rank();
        const std::vector<int> first = counting(count, 0);
        const int factor = 3;
        std::array<int, 3> seen{};
        in_lock_all_epoch(win, [&] {
            const MPI_Aint last = win.at(to, count - 1);
            MPI_Accumulate(first.data(), count, MPI_INT, to, win.at(to), count, MPI_INT, MPI_REPLACE, win);
            MPI_Fetch_and_op(&factor, &seen[0], MPI_INT, to, last, MPI_PROD, win);
            MPI_Fetch_and_op(&factor, &seen[1], MPI_INT, to, last, MPI_REPLACE, win);
            MPI_Fetch_and_op(nullptr, &seen[2], MPI_INT, to, last, MPI_NO_OP, win);
        });
        EXPECT_EQ(seen, (std::array{count - 1, 3 * (count - 1), 3}));
    });
}

template <class T>
void expect_one_winner(WindowFlavor flavor, MPI_Datatype type) {
    Window<T> win(flavor, 2);
    const T vacant = 0;
    const int above_rank = rank_in() + 1;
    const auto mine = static_cast<T>(above_rank);
    T old = -1;
    in_lock_all_epoch(win, [&] { MPI_Compare_and_swap(&mine, &vacant, &old, type, 0, win.at(0), win); });
    T winner = win.memory[0];
    MPI_Bcast(&winner, 1, type, 0, world);
    EXPECT_NE(winner, vacant);
    EXPECT_EQ(old, winner == mine ? vacant : winner);
    EXPECT_EQ(win.memory[1], 0);
}

TEST(Atomics, CompareAndSwapHasOneWinner) {
    for_each_flavor([](WindowFlavor flavor) {
        expect_one_winner<short>(flavor, MPI_SHORT);
        expect_one_winner<int>(flavor, MPI_INT);
        expect_one_winner<long>(flavor, MPI_LONG);
    });
}

TEST(Atomics, PairsChangeAsOne) {
    struct Pair {
        double value;
        int index;
    };
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int count = 1500;
        Window<Pair> win(flavor, count);
        std::vector<Pair> mine(count);
        for (int i = 0; i < count; ++i) mine[i] = {1.0 + (i + rank_in()) % size_of(), rank_in()};
        in_lock_all_epoch(win, [&] {
            MPI_Accumulate(mine.data(), count, MPI_DOUBLE_INT, 0, win.at(0), count, MPI_DOUBLE_INT, MPI_MAXLOC, win);
        });
        for (int i = 0; i < count && rank_in() == 0; ++i) {
            ASSERT_EQ(win.memory[i].value, size_of());
            ASSERT_EQ(win.memory[i].index, size_of() - 1 - i % size_of());
        }
    });
}

TEST(Errors, AnAccessOutsideTheWindowChangesNothing) {
    for_each_flavor([](WindowFlavor flavor) {
        constexpr int count = 5000;
        Window<int> win(flavor, count);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        const int to = next_rank();
        std::vector<int> data(count, 7);
        // Only the target of a dynamic window can tell, so there the flush fails.
        const auto outcome = [&](int code) { return class_of(code != MPI_SUCCESS ? code : MPI_Win_flush(to, win)); };
        in_lock_all_epoch(win, [&] {
            for (const int n : {1, count}) {
                const MPI_Aint beyond = win.at(to, count - n + 1);
                EXPECT_EQ(outcome(MPI_Put(data.data(), n, MPI_INT, to, beyond, n, MPI_INT, win)), MPI_ERR_RMA_RANGE);
                EXPECT_EQ(outcome(MPI_Get(data.data(), n, MPI_INT, to, beyond, n, MPI_INT, win)), MPI_ERR_RMA_RANGE);
            }
            EXPECT_EQ(outcome(MPI_Fetch_and_op(&data[0], &data[1], MPI_INT, to, win.at(to, count), MPI_SUM, win)),
                      MPI_ERR_RMA_RANGE);
            EXPECT_EQ(MPI_Win_flush(to, win), MPI_SUCCESS);
        });
        EXPECT_EQ(win.contents(), std::vector<int>(count));
        EXPECT_EQ(data, std::vector<int>(count, 7));
    });
}

TEST(Errors, BadArguments) {
    Window<double> win(WindowFlavor::allocated, 2);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    std::array<double, 2> data{};
    in_lock_all_epoch(win, [&] {
        const auto accumulate = [&](MPI_Datatype from, MPI_Op op) {
            return class_of(MPI_Accumulate(data.data(), 1, from, 0, 0, 1, MPI_DOUBLE, op, win));
        };
        EXPECT_EQ(accumulate(MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
        EXPECT_EQ(accumulate(MPI_DOUBLE, MPI_NO_OP), MPI_ERR_OP);
        EXPECT_EQ(accumulate(MPI_LONG, MPI_SUM), MPI_ERR_TYPE);
        EXPECT_EQ(class_of(MPI_Put(data.data(), 2, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, win)), MPI_ERR_TRUNCATE);
        EXPECT_EQ(class_of(MPI_Put(data.data(), 1, MPI_DOUBLE, 0, -1, 1, MPI_DOUBLE, win)), MPI_ERR_DISP);
        EXPECT_EQ(class_of(MPI_Put(data.data(), 1, MPI_DOUBLE, size_of(), 0, 1, MPI_DOUBLE, win)), MPI_ERR_RANK);
        EXPECT_EQ(class_of(MPI_Compare_and_swap(&data[0], &data[0], &data[1], MPI_DOUBLE, 0, 0, win)), MPI_ERR_TYPE);
        EXPECT_EQ(MPI_Put(data.data(), 1, MPI_DOUBLE, MPI_PROC_NULL, 99, 1, MPI_DOUBLE, win), MPI_SUCCESS);
    });
}

}  // namespace
