// How ranks and handles share a file: aggregators, the budget, hints and segments.

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <fstream>

#include "mpi/io/support.hpp"

namespace test {
namespace {

TEST(Aggregators, FollowTheHints) {
    constexpr int count = 32 * 1024;
    const int aggregators = std::min(2, size_of());
    for (const char* datarep : {"native", "external32"}) {
        const Path path;
        const File file(path, {{"cb_nodes", "2"}, {"cb_buffer_size", "16384"}, {"romio_cb_write", "enable"}});
        file.interleave(1, datarep);
        const MockDisk disk;
        MPI_File_write_all(file, interleaved(count).data(), count, MPI_INT, MPI_STATUS_IGNORE);
        EXPECT_EQ(over_ranks(MPI_SUM, disk.writes > 0 ? 1 : 0), aggregators);
        EXPECT_EQ(over_ranks(MPI_SUM, disk.writes), count * size_of() / 4096);
        EXPECT_LE(disk.longest_write, 16384U);
        EXPECT_EQ(disk.reads, 0);
    }
}

TEST(Aggregators, MergeShortRunsUnasked) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    constexpr int count = 16 * 1024;
    const Path path;
    const File file(path);
    file.interleave();
    const MockDisk disk;
    Ints data = interleaved(count);
    MPI_File_write_all(file, data.data(), count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, data.data(), count, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_LE(over_ranks(MPI_SUM, disk.writes), size_of());
    EXPECT_LE(over_ranks(MPI_SUM, disk.reads), size_of());
}

TEST(Aggregators, TakeEitherOfTwoWritesThatOverlap) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    const Path path;
    const File file(path, {{"romio_cb_write", "enable"}});
    file.view_ints();
    const Ints data = counting(20, 10 * rank_in());
    MPI_File_write_at_all(file, data[0], data.data(), 20, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(path.contents(), counting(10 * size_of() + 10));
}

long heap_in_use() {
    const auto heap = mallinfo2();
    return static_cast<long>(heap.uordblks + heap.hblkhd);
}

TEST(Budget, BoundsBuffersWhateverTheHintsAsk) {
    const std::string setting = std::getenv("WEIR_MEMORY") != nullptr ? std::getenv("WEIR_MEMORY") : "32M";
    const long allowed = (std::stol(setting) << (setting.back() == 'M' ? 20 : 10)) + (1 << 20);
    constexpr int count = 1 << 20;
    const Ints data(count, 1);
    for (const char* datarep : {"native", "external32"}) {
        const Path path;
        const File file(path, {{"cb_nodes", "1"}, {"cb_buffer_size", "1G"}, {"ind_wr_buffer_size", "1G"}});
        file.interleave(1024, datarep, rank_in(), 4);
        const long before = heap_in_use();
        MockDisk disk;
        disk.before_write = [&] { EXPECT_LE(heap_in_use() - before, allowed); };
        MPI_File_write_at_all(file, 0, data.data(), count, MPI_INT, MPI_STATUS_IGNORE);
        if (rank_in() == 0) MPI_File_write_at(file, 0, data.data(), count, MPI_INT, MPI_STATUS_IGNORE);
        EXPECT_GT(over_ranks(MPI_SUM, disk.writes), 0);
    }
}

TEST(Hints, AreReadAsPeopleTypeThem) {
    const Path path;
    const File file(path, {{"cb_buffer_size", " 2 MiB\r\n"},
                           {"romio_cb_read", "DISABLE\t"},
                           {"cb_config_list", "*:*"},
                           {"ind_rd_buffer_size", "1"},
                           {"ind_wr_buffer_size", "-5"},
                           {"romio_ds_read", "sometimes"},
                           {"mpi_assert_memory_alloc_kinds", "system"},
                           {"unknown", "1"}});
    EXPECT_EQ(file.hint("cb_buffer_size"), "2097152");
    EXPECT_EQ(file.hint("romio_cb_read"), "disable");
    EXPECT_EQ(file.hint("cb_nodes"), std::to_string(size_of()));
    EXPECT_EQ(file.hint("ind_rd_buffer_size"), "4096");
    EXPECT_EQ(file.hint("ind_wr_buffer_size"), "524288");
    EXPECT_EQ(file.hint("romio_ds_read"), "automatic");
    EXPECT_EQ(file.hint("mpi_assert_memory_alloc_kinds"), "system");
    EXPECT_EQ(file.hint("unknown"), "");
    EXPECT_EQ(file.hint("filename"), std::string(path));
}

int mapped_segments() {
    std::ifstream maps("/proc/self/maps");
    int segments = 0;
    for (std::string line; std::getline(maps, line);) segments += line.find("/SYSV") != std::string::npos ? 1 : 0;
    return segments;
}

TEST(OpenFiles, ShareOneSegmentAndHaveAPointerEach) {
    constexpr int count = 200;
    const Path path;
    path.fill(counting(count * size_of()));
    const int before = mapped_segments();
    std::deque<File> files;
    for (int index = 0; index < count; ++index) {
        // The slot of a closed file is used again.
        if (index % 3 == 0) MPI_File_seek_shared(File(path), 77, MPI_SEEK_SET);
        const File& file = files.emplace_back(path, HintList{}, MPI_MODE_RDONLY);
        Ints got(index);
        MPI_File_read_shared(file, got.data(), index, MPI_INT, MPI_STATUS_IGNORE);
    }
    EXPECT_LE(mapped_segments(), before + 1);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int index = 0; index < count; ++index) EXPECT_EQ(files[index].shared_position(), 4 * index * size_of());
    files.clear();
    EXPECT_EQ(mapped_segments(), before);
}

}  // namespace
}  // namespace test
