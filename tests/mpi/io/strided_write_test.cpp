// Writes leave the holes of a view unchanged, and still take few system calls.

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include <fstream>

#include "mpi/io/support.hpp"

namespace test {
namespace {

constexpr int unique = read_write | MPI_MODE_UNIQUE_OPEN;

/// Before each of its own writes, a rank changes a hole as another writer might just then.
TEST(Holes, KeepWhatOthersWriteMeanwhile) {
    constexpr int count = 600;
    for (const Kind kind : {tmpfs, lustre, nfs, fuse}) {
        for (const char* sieving : {"automatic", "enable"}) {
            for (const auto write : {MPI_File_write_at, MPI_File_write_at_all}) {
                const int members = size_of() + 1;
                const Path path;
                path.fill(Ints(count * members, -1));
                MockDisk disk;
                disk.kind = kind;
                const File file(path, {{"romio_ds_write", sieving}, {"romio_cb_write", "enable"}});
                file.interleave(1, "native", rank_in(), members);
                const int descriptor = open(path, O_WRONLY);
                const int hole = rank_in() * members + size_of();
                const auto write_hole = [&] {
                    lseek(descriptor, hole * 4, SEEK_SET);
                    EXPECT_EQ(::write(descriptor, &hole, 4), 4);
                };
                disk.before_write = write_hole;
                write(file, 0, Ints(count, rank_in()).data(), count, MPI_INT, MPI_STATUS_IGNORE);
                if (disk.writes == 0) write_hole();
                close(descriptor);

                EXPECT_EQ(disk.reads, 0);
                EXPECT_LE(disk.longest_write, 4U * size_of());
                Ints expected = counting(count * members);
                for (int& at : expected)
                    at = at % members < size_of() ? at % members : at / members < size_of() ? at : -1;
                EXPECT_EQ(path.contents(), expected);
            }
        }
    }
}

TEST(Holes, AreSievedOnlyOnRequestAndWithNoOtherWriter) {
    constexpr int count = 2000;
    constexpr int step = 100;
    for (const char* sieving : {"automatic", "enable"}) {
        const Path path;
        MockDisk disk;
        disk.kind = lustre;
        disk.before_write = [] { sched_yield(); };
        const File file(path, {{"romio_ds_write", sieving}}, unique);
        file.interleave();
        const Ints data = interleaved(count);
        for (int done = 0; done < count; done += step)
            MPI_File_write(file, &data[done], step, MPI_INT, MPI_STATUS_IGNORE);
        EXPECT_EQ(disk.writes, sieving[0] == 'e' || size_of() == 1 ? count / step : count);
        EXPECT_EQ(path.contents(), counting(count * size_of()));
    }
}

TEST(StridedWrites, TakeFewSystemCallsAndEndTheFileAtTheirLastByte) {
    constexpr int count = 100'000;
    for (const Kind kind : {tmpfs, nfs}) {
        for (const auto write : {MPI_File_write_at, MPI_File_write_at_all}) {
            const int members = size_of() + 1;
            const int runs = kind == tmpfs ? count : 1000;
            const Path path;
            MockDisk disk;
            disk.kind = kind;
            const File file(path);
            file.interleave(1, "native", rank_in(), members);
            write(file, 0, Ints(runs, 1 + rank_in()).data(), runs, MPI_INT, MPI_STATUS_IGNORE);
            EXPECT_LE(disk.writes + disk.mapped_copies, runs / 200);
            Ints expected = counting(runs * members - 1, 1);
            for (int& number : expected) number %= members;
            EXPECT_TRUE(path.contents() == expected);
        }
    }
}

TEST(StridedWrites, GoRunByRunWhereTheKernelRefusesToCopy) {
    const Path path;
    MockDisk disk;
    disk.kind = tmpfs;
    disk.refuses_mapped_copies = true;
    const File file(path);
    file.interleave();
    MPI_File_write(file, interleaved(500).data(), 500, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(path.contents(), counting(500 * size_of()));
}

TEST(StridedWrites, GoRunByRunWithNoAddressSpaceLeft) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer needs address space of its own";
#endif
    const Path path;
    MockDisk disk;
    disk.kind = tmpfs;
    disk.written.reserve(500);
    const File file(path);
    file.interleave(1, "native", rank_in(), size_of() + 1);
    const Ints data(500, 1 + rank_in());
    rlimit before{};
    getrlimit(RLIMIT_AS, &before);
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    // The stack may still grow, but a mapping takes more.
    const rlimit lowered{pages * getpagesize() + 400'000, before.rlim_max};
    setrlimit(RLIMIT_AS, &lowered);
    MPI_File_write(file, data.data(), 500, MPI_INT, MPI_STATUS_IGNORE);
    setrlimit(RLIMIT_AS, &before);
    EXPECT_EQ(disk.writes, 500);
    Ints expected = counting(500 * (size_of() + 1) - 1, 1);
    for (int& number : expected) number %= size_of() + 1;
    EXPECT_EQ(path.contents(), expected);
}

/// Each rank's runs end a little after the previous rank's, in the page that the other ranks are copying into.
TEST(StridedWrites, KeepTheirDataWhileOthersMakeTheFileLonger) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    constexpr int step = 20;
    constexpr int count = 500 * step;
    const Path path;
    const File file(path);
    file.interleave();
    const Ints data = interleaved(count);
    for (int done = 0; done < count; done += step) {
        if (done % (10 * step) == 0) MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_write(file, &data[done], step, MPI_INT, MPI_STATUS_IGNORE);
    }
    EXPECT_TRUE(path.contents() == counting(count * size_of()));
}

TEST(StridedWrites, RaiseNoSignalWhenTheFileIsCutShortUnderThem) {
    constexpr int count = 1000;
    const Path path;
    if (rank_in() > 0) return;
    MockDisk disk;
    disk.kind = tmpfs;
    const File file(path, {}, read_write, MPI_COMM_SELF);
    file.interleave(1, "native", 0, 2);
    disk.before_mapped_copy = [&] { EXPECT_EQ(truncate(path, 0), 0); };
    MPI_File_write(file, counting(count).data(), count, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(disk.mapped_copies, 1);
    Ints got(count);
    MPI_File_read_at(file, 0, got.data(), count, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(got, counting(count));
}

TEST(StridedWrites, StopAtTheSizeLimitWithNoSignal) {
    for (const Kind kind : {tmpfs, nfs}) {
        const Path path;
        MockDisk disk;
        disk.kind = kind;
        const File file(path);
        file.interleave(1, "native", 0, 2);
        file.return_errors();
        rlimit before{};
        getrlimit(RLIMIT_FSIZE, &before);
        const rlimit lowered{1000, before.rlim_max};
        setrlimit(RLIMIT_FSIZE, &lowered);
        MPI_Status status;
        const int code = MPI_File_write(file, counting(1000).data(), 1000, MPI_INT, &status);
        setrlimit(RLIMIT_FSIZE, &before);
        EXPECT_CLASS(code, MPI_ERR_QUOTA);
        EXPECT_EQ(count_in(status), 125);
        EXPECT_EQ(file.size(), 996);
    }
}

TEST(Preallocation, WritesNothingAmongTheDataWhereTheFileSystemLacksIt) {
    const Path path;
    path.fill(Ints(5000, 0));
    MockDisk disk;
    disk.has_fallocate = false;
    const File file(path);
    MPI_File_preallocate(file, 3'000'001);
    EXPECT_EQ(file.size(), 3'000'001);
    for (const auto& [offset, bytes] : disk.written) EXPECT_GE(offset, 20'000);
}

}  // namespace
}  // namespace test
