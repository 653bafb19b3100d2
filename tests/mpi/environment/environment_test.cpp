#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <thread>

#include "support/world.hpp"

/// Turns the global lock on, so that every test here also shows that errors and callbacks release the lock.
int required_thread_level() { return MPI_THREAD_MULTIPLE; }

namespace {

int barriers_seen = 0;

}  // namespace

extern "C" [[gnu::visibility("default")]] int MPI_Barrier(MPI_Comm comm) {
    ++barriers_seen;
    return PMPI_Barrier(comm);
}

namespace {

TEST(Profiling, AWrapperSeesEachCallOnceAndNoneOfTheLibrarys) {
    barriers_seen = 0;
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Barrier(copy);
    PMPI_Barrier(copy);
    MPI_Comm_free(&copy);
    EXPECT_EQ(barriers_seen, 1);
}

TEST(Environment, SaysWhatItIs) {
    int first = 0;
    int second = -1;
    MPI_Get_version(&first, &second);
    EXPECT_EQ(std::pair(first, second), std::pair(5, 0));
    MPI_Abi_get_version(&first, &second);
    EXPECT_EQ(std::pair(first, second), std::pair(-1, -1));
    MPI_Initialized(&first);
    MPI_Finalized(&second);
    EXPECT_EQ(std::pair(first, second), std::pair(1, 0));

    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    MPI_Get_library_version(text.data(), &first);
    EXPECT_EQ(std::string(text.data(), 5), "Weir ");
    EXPECT_EQ(first, std::strlen(text.data()));

    std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
    ASSERT_EQ(gethostname(host.data(), host.size()), 0);
    MPI_Get_processor_name(text.data(), &first);
    EXPECT_STREQ(text.data(), host.data());
}

TEST(Environment, KnowsItsThreads) {
    int answer = -1;
    MPI_Query_thread(&answer);
    EXPECT_EQ(answer, MPI_THREAD_MULTIPLE);
    MPI_Is_thread_main(&answer);
    EXPECT_EQ(answer, 1);
    std::thread([&] { MPI_Is_thread_main(&answer); }).join();
    EXPECT_EQ(answer, 0);
}

TEST(Environment, TheClockCountsSeconds) {
    const double start = MPI_Wtime();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_GE(MPI_Wtime() - start, 0.019);
    EXPECT_LT(MPI_Wtime() - start, 19);
    EXPECT_GT(MPI_Wtick(), 0);
}

TEST(Memory, IsAlignedAsAsked) {
    const test::ErrorsReturn errors_return;
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    void* base = nullptr;
    for (const auto& [asked, alignment] : {std::pair("8", 64), {"4096", 4096}, {" 65536 ", 65536}}) {
        MPI_Info_set(info, "mpi_minimum_memory_alignment", asked);
        ASSERT_EQ(MPI_Alloc_mem(100, info, &base), MPI_SUCCESS);
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(base) % alignment, 0);
        MPI_Free_mem(base);
    }
    for (const char* asked : {"48", "0", "-64", "64K", " ", "99999999999999999999999"}) {
        MPI_Info_set(info, "mpi_minimum_memory_alignment", asked);
        EXPECT_EQ(test::class_of(MPI_Alloc_mem(100, info, &base)), MPI_ERR_INFO_VALUE) << asked;
    }
    EXPECT_EQ(test::class_of(MPI_Alloc_mem(MPI_Aint{1} << 60, MPI_INFO_NULL, &base)), MPI_ERR_NO_MEM);
    EXPECT_EQ(test::class_of(MPI_Alloc_mem(-1, MPI_INFO_NULL, &base)), MPI_ERR_ARG);
    MPI_Info_free(&info);
}

TEST(Languages, AStatusSurvivesEveryConversion) {
    constexpr MPI_Count bytes = (MPI_Count{5} << 32) + 0x80000001;
    MPI_Status status{};
    MPI_Status_set_elements_x(&status, MPI_BYTE, bytes);
    MPI_Status_set_cancelled(&status, 1);
    status.MPI_TAG = 9;

    std::array<MPI_Fint, MPI_F_STATUS_SIZE> fortran{};
    MPI_F08_status modern{};
    MPI_Status back{};
    MPI_Status_c2f(&status, fortran.data());
    MPI_Status_f2f08(fortran.data(), &modern);
    MPI_Status_f082c(&modern, &back);
    EXPECT_EQ(fortran[MPI_F_TAG], 9);

    MPI_Count count = 0;
    int narrow = 0;
    MPI_Get_count_c(&back, MPI_BYTE, &count);
    EXPECT_EQ(count, bytes);
    MPI_Get_count(&back, MPI_BYTE, &narrow);
    EXPECT_EQ(narrow, MPI_UNDEFINED);
    MPI_Test_cancelled(&back, &narrow);
    EXPECT_EQ(narrow, 1);

    const test::ErrorsReturn errors_return;
    EXPECT_EQ(test::class_of(MPI_Status_f2c(MPI_F_STATUS_IGNORE, &back)), MPI_ERR_ARG);
}

}  // namespace
