// Atomic mode, the program's own locks, and the caches of network file systems. tests/nfs has the real client of NFS.

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>

#include <filesystem>

#include "mpi/io/support.hpp"

namespace test {
namespace {

int write_later(MPI_File file, MPI_Offset offset, const void* data, int count, MPI_Datatype type, MPI_Status* status) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_File_iwrite_at_all(file, offset, data, count, type, &request);
    return MPI_Wait(&request, status);
}

/// All ranks write and read the same runs, one system call for each.
void expect_atomic_accesses(const Path& path, MockDisk& disk) {
    constexpr int count = 32;
    disk.kind = lustre;
    disk.before_write = [] { sched_yield(); };
    const File file(path, {{"romio_ds_read", "disable"}});
    file.interleave(1, "native", 0, 2);
    MPI_File_set_atomicity(file, 1);
    int round = 0;
    for (const auto write : {MPI_File_write_at, MPI_File_write_at_all, write_later, MPI_File_write_at}) {
        Ints data(count, ++round * size_of() + rank_in());
        write(file, 0, data.data(), count, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, data.data(), count, MPI_INT, MPI_STATUS_IGNORE);
        EXPECT_EQ(data, Ints(count, data[0]));
        EXPECT_GT(data[0], 0);
    }
}

TEST(AtomicMode, ReadsSeeOneWholeWriteWhateverLocksTheFileSystemHas) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    for (const Locks locks : {Locks::work, Locks::missing, Locks::unseen_by_others}) {
        const Path path;
        MockDisk disk;
        disk.locks = locks;
        expect_atomic_accesses(path, disk);
    }
}

TEST(AtomicMode, LeavesNoFileBehind) {
    const Path folder;
    if (rank_in() == 0) std::filesystem::create_directory(std::string(folder));
    File file((std::string(folder) + "/data").c_str(), {}, read_write | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_set_atomicity(file, 1);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(std::string(folder)), {}), 1);
    file.close();
    if (rank_in() == 0) {
        EXPECT_EQ(rmdir(folder), 0);
    }
}

/// Rank 0 waits for the program's lock outside MPI, while the lock's holder writes.
TEST(AtomicMode, NeedsNoHelpFromRankZero) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    const Path path;
    const File file(path);
    file.view_ints();
    MPI_File_set_atomicity(file, 1);
    const int descriptor = open(path, O_RDWR);
    const int rank = rank_in();
    const bool last = rank == size_of() - 1;
    if (last) {
        EXPECT_EQ(lockf(descriptor, F_LOCK, 0), 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_EQ(lockf(descriptor, F_LOCK, 0), 0);
    MPI_File_write_at(file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    close(descriptor);
    EXPECT_EQ(path.contents(), counting(size_of()));
}

TEST(TheProgramsLocks, StopNothingAndStayHeld) {
    for (const int command : {F_SETLK, F_OFD_SETLK}) {
        for (const short type : {F_RDLCK, F_WRLCK}) {
            const Path path;
            path.fill({0});
            const int descriptor = open(path, O_RDWR);
            struct flock whole = {.l_type = type};
            if (rank_in() == 0) {
                EXPECT_EQ(fcntl(descriptor, command, &whole), 0);
                EXPECT_EQ(flock(descriptor, LOCK_EX), 0);
            }
            const int observer = open(path, O_RDWR);
            const File file(path, {{"romio_ds_write", "enable"}}, read_write | MPI_MODE_UNIQUE_OPEN);
            file.interleave();
            const Ints data = interleaved(200);
            for (const int atomic : {0, 1}) {
                MPI_File_set_atomicity(file, atomic);
                MPI_File_write_at(file, 0, data.data(), 100, MPI_INT, MPI_STATUS_IGNORE);
                MPI_File_write_at_all(file, 100, &data[100], 100, MPI_INT, MPI_STATUS_IGNORE);
                MPI_File_sync(file);
                Ints got(200);
                MPI_File_read_at(file, 0, got.data(), 200, MPI_INT, MPI_STATUS_IGNORE);
                EXPECT_EQ(got, data);
            }
            whole.l_type = F_WRLCK;
            EXPECT_EQ(fcntl(observer, F_OFD_GETLK, &whole), 0);
            EXPECT_EQ(whole.l_type, type);
            EXPECT_EQ(whole.l_start + whole.l_len, 0);
            MPI_Barrier(MPI_COMM_WORLD);
            close(observer);
            close(descriptor);
        }
    }
}

TEST(Caches, AreBypassedUnlessNobodyElseUsesTheFile) {
    const auto is_direct = [](Kind kind, int mode) {
        const Path path;
        path.fill({0});
        MockDisk disk;
        disk.kind = kind;
        const File file(path, {}, mode);
        return disk.direct;
    };
    EXPECT_FALSE(is_direct(tmpfs, read_write));
    EXPECT_FALSE(is_direct(lustre, read_write));
    EXPECT_TRUE(is_direct(nfs, read_write));
    EXPECT_TRUE(is_direct(nfs, MPI_MODE_RDONLY));
    EXPECT_FALSE(is_direct(nfs, MPI_MODE_RDONLY | MPI_MODE_UNIQUE_OPEN));
    EXPECT_EQ(is_direct(nfs, read_write | MPI_MODE_UNIQUE_OPEN), size_of() > 1);
    EXPECT_TRUE(is_direct(fuse, read_write));
}

TEST(Caches, NeedNoStatxOfAnOldKernelOrASandbox) {
    for (const int error : {EINVAL, ENOSYS, EPERM}) {
        const Path path;
        MockDisk disk;
        disk.kind = nfs;
        disk.statx_error = error;
        const File file(path);
        file.return_errors();
        EXPECT_EQ(MPI_File_set_size(file, 12), MPI_SUCCESS);
        EXPECT_EQ(MPI_File_sync(file), MPI_SUCCESS);
        EXPECT_EQ(file.size(), 12);
    }
}

TEST(Caches, ThatCannotBeBypassedAreFlushedAndInvalidated) {
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    const bool several_hosts = size_of(host) < size_of();
    MPI_Comm_free(&host);

    const Path path;
    MockDisk disk;
    disk.kind = fuse;
    disk.refuses_direct_access = true;
    const File file(path, {{"romio_cb_write", "enable"}});
    file.interleave();
    const auto expect_settled = [&](bool expected) {
        EXPECT_EQ(over_ranks(MPI_MAX, disk.unsynced) == 0, expected);
        EXPECT_EQ(std::exchange(disk.invalidated, false), expected);
    };
    expect_settled(true);
    const Ints data = interleaved(100);
    MPI_File_write_at(file, 0, data.data(), 1, MPI_INT, MPI_STATUS_IGNORE);
    expect_settled(false);
    MPI_File_write_at_all(file, 1, &data[1], 98, MPI_INT, MPI_STATUS_IGNORE);
    expect_settled(several_hosts);
    MPI_File_sync(file);
    expect_settled(true);
    MPI_File_set_atomicity(file, 1);
    MPI_File_write_at(file, 99, &data[99], 1, MPI_INT, MPI_STATUS_IGNORE);
    expect_settled(several_hosts);
    EXPECT_EQ(path.contents(), counting(100 * size_of()));
}

}  // namespace
}  // namespace test
