// The memory of windows and of MPI_Alloc_mem.

#include "windows.hpp"

namespace {

using namespace test;

class Hint {
public:
    Hint(const char* key, const char* value) {
        MPI_Info_create(&info_);
        MPI_Info_set(info_, key, value);
    }
    Hint(const Hint&) = delete;
    Hint& operator=(const Hint&) = delete;
    ~Hint() { MPI_Info_free(&info_); }

    operator MPI_Info() const { return info_; }

private:
    MPI_Info info_ = MPI_INFO_NULL;
};

std::string hint_of(MPI_Win win, const char* key) {
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    char value[64] = "";
    int length = sizeof value;
    int found = 0;
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return value;
}

std::span<int> part_of(MPI_Win win, int rank) {
    MPI_Aint size = -1;
    int unit = 0;
    int* base = nullptr;
    MPI_Win_shared_query(win, rank, &size, &unit, &base);
    return {base, size / sizeof(int)};
}

MPI_Comm ranks_of_this_host() {
    MPI_Comm host;
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    return host;
}

/// All ranks of a test are on one machine, so they can share a window whichever way their messages go.
TEST(SharedWindows, PartsFollowEachOtherUnlessGapsAreAllowed) {
    for (const bool gaps : {false, true}) {
        const auto count_on = [](int rank) { return rank == 0 && size_of() > 1 ? 0 : 1500 + rank; };
        int* own = nullptr;
        MPI_Win win;
        MPI_Win_allocate_shared(count_on(rank_in()) * sizeof(int), sizeof(int),
                                Hint("alloc_shared_noncontig", gaps ? "true" : "false"), world, &own, &win);
        EXPECT_EQ(hint_of(win, "alloc_shared_noncontig"), gaps ? "true" : "false");
        MPI_Win_fence(0, win);
        std::fill_n(own, count_on(rank_in()), rank_in());
        MPI_Win_fence(0, win);
        for (int rank = 0; rank < size_of(); ++rank) {
            const std::span<int> part = part_of(win, rank);
            EXPECT_TRUE(std::ranges::equal(part, std::vector<int>(count_on(rank), rank)));
            EXPECT_EQ(part.data() == nullptr, gaps && part.empty());
            if (gaps || rank == 0) continue;
            EXPECT_EQ(part.data(), std::to_address(part_of(win, rank - 1).end()));
        }
        EXPECT_EQ(part_of(win, rank_in()).data(), own);
        EXPECT_EQ(part_of(win, MPI_PROC_NULL).data(), part_of(win, size_of() > 1 ? 1 : 0).data());

        const int last = size_of() - 1;
        const int one = 1;
        MPI_Win_fence(0, win);
        MPI_Accumulate(&one, 1, MPI_INT, last, 7, 1, MPI_INT, MPI_SUM, win);
        MPI_Win_fence(0, win);
        EXPECT_EQ(part_of(win, last)[7], last + size_of());
        MPI_Win_free(&win);
    }
}

TEST(SharedWindows, TheRanksOfAHostMapAnAllocatedWindowThoughItSpansHosts) {
    MPI_Comm host = ranks_of_this_host();
    std::vector<int> local_ranks(size_of(host));
    const int self = rank_in();
    MPI_Allgather(&self, 1, MPI_INT, local_ranks.data(), 1, MPI_INT, host);
    for (const WindowFlavor flavor : {WindowFlavor::allocated, WindowFlavor::created_from_heap}) {
        Window<int> win(flavor, 3);
        win.memory[2] = 10 + self;
        MPI_Win_fence(0, win);
        for (int rank = 0; rank < size_of(); ++rank) {
            const bool mapped = std::ranges::count(local_ranks, rank) > 0;
            EXPECT_TRUE(
                std::ranges::equal(part_of(win, rank), mapped ? std::vector{0, 0, 10 + rank} : std::vector<int>()));
        }
    }
    MPI_Comm_free(&host);
}

TEST(Windows, EachRankHasItsOwnSizeAndUnit) {
    const auto unit_on = [](int rank) { return 4 * (rank + 1); };
    int* own = nullptr;
    MPI_Win win;
    MPI_Win_allocate(2 * unit_on(rank_in()), unit_on(rank_in()), MPI_INFO_NULL, world, &own, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    const int value = 77;
    in_lock_all_epoch(win, [&] {
        EXPECT_EQ(MPI_Put(&value, 1, MPI_INT, next_rank(), 1, 1, MPI_INT, win), MPI_SUCCESS);
        EXPECT_EQ(class_of(MPI_Put(&value, 1, MPI_INT, next_rank(), 2, 1, MPI_INT, win)), MPI_ERR_RMA_RANGE);
    });
    EXPECT_EQ(own[rank_in() + 1], value);

    int found = 0;
    int* number = nullptr;
    MPI_Aint* size = nullptr;
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &size, &found);
    EXPECT_EQ(*size, 2 * unit_on(rank_in()));
    MPI_Win_get_attr(win, MPI_WIN_MODEL, &number, &found);
    EXPECT_EQ(*number, MPI_WIN_UNIFIED);
    MPI_Win_get_attr(win, MPI_WIN_BASE, &number, &found);
    EXPECT_EQ(number, own);
    MPI_Win_free(&win);
}

TEST(Windows, HintsAreKeptAndAlignmentIsMet) {
    void* base = nullptr;
    MPI_Win win;
    MPI_Win_allocate(8, 1, Hint("mpi_minimum_memory_alignment", "65536"), world, &base, &win);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(base) % 65536, 0U);
    EXPECT_EQ(hint_of(win, "accumulate_ordering"), "rar,raw,war,waw");
    MPI_Win_set_info(win, Hint("accumulate_ordering", " RAR, waw "));
    MPI_Win_set_info(win, Hint("accumulate_ordering", "sideways"));
    EXPECT_EQ(hint_of(win, "accumulate_ordering"), "rar,waw");
    MPI_Win_free(&win);
}

TEST(Windows, OneRanksBadArgumentsFailOnAll) {
    const ErrorsReturn errors_return;
    const auto outcome = [](MPI_Aint size, int unit) {
        const bool fails = rank_in() == size_of() - 1;
        void* base = nullptr;
        MPI_Win win = 0;
        const int code = MPI_Win_allocate(fails ? size : 8, fails ? unit : 1, MPI_INFO_NULL, world, &base, &win);
        EXPECT_EQ(win, MPI_WIN_NULL);
        return class_of(code);
    };
    EXPECT_EQ(outcome(-1, 1), MPI_ERR_SIZE);
    EXPECT_EQ(outcome(8, 0), MPI_ERR_DISP);
    EXPECT_EQ(outcome(MPI_Aint{1} << 45, 1), MPI_ERR_NO_MEM);
    EXPECT_EQ(outcome(INT64_MAX, 1), MPI_ERR_NO_MEM);
}

TEST(Windows, DynamicMemoryComesAndGoes) {
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    int memory[4] = {};
    MPI_Win_attach(win, memory, 2 * sizeof(int));
    MPI_Win_attach(win, memory + 2, 2 * sizeof(int));
    EXPECT_EQ(class_of(MPI_Win_attach(win, memory + 1, sizeof(int))), MPI_ERR_RMA_ATTACH);
    MPI_Aint there = 0;
    MPI_Get_address(memory, &there);
    MPI_Sendrecv_replace(&there, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, world, MPI_STATUS_IGNORE);

    const auto put_both = [&](int first) {
        const std::vector<int> values = counting(4, first);
        MPI_Win_fence(0, win);
        const int code = MPI_Put(values.data(), 4, MPI_INT, next_rank(), there, 4, MPI_INT, win);
        return std::max(class_of(code), class_of(MPI_Win_fence(0, win)));
    };
    EXPECT_EQ(put_both(1), MPI_SUCCESS);
    MPI_Win_detach(win, memory + 2);
    EXPECT_EQ(put_both(5), MPI_ERR_RMA_RANGE);
    EXPECT_TRUE(std::ranges::equal(memory, counting(4, 1)));
    MPI_Win_free(&win);
}

std::span<std::uint8_t> allocate(std::size_t bytes, MPI_Info hints = MPI_INFO_NULL) {
    std::uint8_t* base = nullptr;
    MPI_Alloc_mem(static_cast<MPI_Aint>(bytes), hints, &base);
    return {base, bytes};
}

TEST(AllocMem, BlocksAreAlignedAndApart) {
    std::vector<std::span<std::uint8_t>> blocks(24);
    for (int turn = 0; turn < 200; ++turn) {
        const int slot = turn * turn / 3 % static_cast<int>(blocks.size());
        std::span<std::uint8_t>& block = blocks[slot];
        EXPECT_TRUE(std::ranges::equal(block.first(block.size() % 97), Bytes(block.size() % 97, slot)));
        EXPECT_TRUE(block.empty() || block.back() == slot);
        MPI_Free_mem(block.data());
        const unsigned alignment = 64U << turn % 10;
        block =
            allocate(turn * 7919 % 400'000, Hint("mpi_minimum_memory_alignment", std::to_string(alignment).c_str()));
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block.data()) % alignment, 0U);
        std::fill(block.data(), block.data() + block.size(), static_cast<std::uint8_t>(slot));
    }
    for (const auto block : blocks) MPI_Free_mem(block.data());
}

TEST(AllocMem, WhatCannotBeHadIsAnError) {
    const ErrorsReturn errors_return;
    void* base = nullptr;
    EXPECT_EQ(class_of(MPI_Alloc_mem(MPI_Aint{1} << 60, MPI_INFO_NULL, &base)), MPI_ERR_NO_MEM);
    EXPECT_EQ(class_of(MPI_Alloc_mem(-1, MPI_INFO_NULL, &base)), MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Alloc_mem(8, Hint("mpi_minimum_memory_alignment", "48"), &base)), MPI_ERR_INFO_VALUE);
}

TEST(AllocMem, MessagesFromItArriveInAnyBuffer) {
    constexpr int size = 300'000;
    const auto data = allocate(size + 3).subspan(3);
    std::ranges::copy(pattern(size, rank_in()), data.begin());
    std::vector<MPI_Request> sends(3);
    for (MPI_Request& send : sends) MPI_Isend(data.data(), size, MPI_BYTE, next_rank(), 0, world, &send);
    expect_message(size, previous_rank(), previous_rank(), 0);

    const Bytes expected = pattern(size, previous_rank());
    MPI_Datatype halves;
    MPI_Type_vector(2, size / 2, size / 2 + 1, MPI_BYTE, &halves);
    MPI_Type_commit(&halves);
    Bytes space(size + 1);
    MPI_Recv(space.data(), 1, halves, previous_rank(), 0, world, MPI_STATUS_IGNORE);
    space.erase(space.begin() + size / 2);
    EXPECT_TRUE(space == expected);
    MPI_Type_free(&halves);

    const ErrorsReturn errors_return;
    space.assign(size, 0);
    EXPECT_EQ(class_of(MPI_Recv(space.data(), size - 1, MPI_BYTE, previous_rank(), 0, world, MPI_STATUS_IGNORE)),
              MPI_ERR_TRUNCATE);
    EXPECT_TRUE(std::equal(space.begin(), space.end() - 1, expected.begin()));
    EXPECT_EQ(space.back(), 0);
    wait_all(sends);
    MPI_Free_mem(data.data() - 3);
}

}  // namespace
