// Opening, closing and syncing, and the errors that all ranks get when something fails on one rank.

#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>

#include "mpi/io/support.hpp"

namespace test {
namespace {

bool is_last_rank() { return rank_in() == size_of() - 1; }

int class_of_opening(const std::string& name, int mode) {
    MPI_File file = MPI_FILE_NULL;
    const int code = MPI_File_open(MPI_COMM_WORLD, name.c_str(), mode, MPI_INFO_NULL, &file);
    EXPECT_EQ(code == MPI_SUCCESS, file != MPI_FILE_NULL);
    if (code == MPI_SUCCESS) MPI_File_close(&file);
    return class_of(code);
}

std::string text_of(int code) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    return text.data();
}

TEST(Opening, FailsOnAllRanksWithTheRightClass) {
    const Path path;
    const std::string name(path);
    EXPECT_EQ(class_of_opening(name, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    EXPECT_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    EXPECT_EQ(class_of_opening(name, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    EXPECT_EQ(class_of_opening(name, is_last_rank() ? MPI_MODE_CREATE : read_write), MPI_ERR_AMODE);
    EXPECT_FALSE(path.exists());
    EXPECT_EQ(class_of_opening("", read_write), MPI_ERR_BAD_FILE);
    EXPECT_EQ(class_of_opening(testing::TempDir(), MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    EXPECT_EQ(class_of_opening("ufs:" + name, read_write | MPI_MODE_EXCL), MPI_SUCCESS);
    EXPECT_EQ(class_of_opening(name, read_write | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    EXPECT_EQ(class_of_opening(is_last_rank() ? name + ".missing" : name, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
}

TEST(Opening, TakesOneModeOnAllRanks) {
    if (size_of() < 2) GTEST_SKIP() << "it takes two ranks";
    const Path path;
    path.fill({0});
    EXPECT_EQ(class_of_opening(std::string(path), is_last_rank() ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);
}

void forgive(MPI_File* file, int* code, ...) {
    if (*file == MPI_FILE_NULL && class_of(*code) == MPI_ERR_NO_SUCH_FILE) *code = MPI_SUCCESS;
}

TEST(Opening, ReturnsTheCodeThatTheDefaultHandlerLeaves) {
    const Path path;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_File_create_errhandler(forgive, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_File file = MPI_FILE_NULL;
    EXPECT_EQ(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
    EXPECT_CLASS(MPI_File_open(MPI_COMM_WORLD, path, 0, MPI_INFO_NULL, &file), MPI_ERR_AMODE);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&handler);
}

TEST(Opening, SetsPermissionsAndDeletesOnClose) {
    const Path path;
    File file(path, {{"file_perm", "0600"}}, read_write | MPI_MODE_DELETE_ON_CLOSE);
    struct stat status {};
    EXPECT_EQ(stat(path, &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600U);
    file.close();
    EXPECT_FALSE(path.exists());
}

TEST(Size, ShrinksOnlyWhenItIsSet) {
    const Path path;
    path.fill(counting(4));
    const File file(path);
    MPI_File_preallocate(file, 8);
    EXPECT_EQ(file.size(), 16);
    MPI_File_set_size(file, 8);
    MPI_File_preallocate(file, 12);
    EXPECT_EQ(path.contents(), (Ints{0, 1, 0}));
    file.return_errors();
    EXPECT_CLASS(MPI_File_set_size(file, is_last_rank() ? -1 : 0), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_File_set_size(file, rank_in()), size_of() > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
}

TEST(Arguments, ThatAreWrongOnOneRankFailOnAllAndChangeNothing) {
    const Path path;
    const File file(path);
    file.interleave();
    file.return_errors();
    const Ints data = interleaved(4);
    const bool wrong = is_last_rank();
    EXPECT_CLASS(MPI_File_write_all(file, data.data(), wrong ? -1 : 4, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
    EXPECT_CLASS(MPI_File_write_at_all(file, wrong ? -1 : 0, data.data(), 4, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    EXPECT_CLASS(MPI_File_write_at_all(file, wrong ? INT64_MAX : 0, data.data(), 4, MPI_INT, MPI_STATUS_IGNORE),
                 MPI_ERR_ARG);
    EXPECT_CLASS(MPI_File_write_all(file, data.data(), wrong ? 3 : 4, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_IO);
    EXPECT_CLASS(MPI_File_write_ordered(file, data.data(), 1, wrong ? MPI_DATATYPE_NULL : MPI_INT, MPI_STATUS_IGNORE),
                 MPI_ERR_TYPE);
    EXPECT_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, wrong ? "xdr" : "native", MPI_INFO_NULL),
                 MPI_ERR_UNSUPPORTED_DATAREP);
    Type backwards;
    MPI_Type_indexed(2, Ints{1, 1}.data(), Ints{1, 0}.data(), MPI_INT, backwards.out());
    EXPECT_CLASS(MPI_File_set_view(file, 0, MPI_INT, wrong ? backwards.committed() : MPI_INT, "native", MPI_INFO_NULL),
                 MPI_ERR_IO);
    EXPECT_CLASS(MPI_File_write_all_end(file, data.data(), MPI_STATUS_IGNORE), MPI_ERR_IO);
    EXPECT_EQ(file.size(), 0);
    EXPECT_EQ(MPI_File_write_all(file, data.data(), 4, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EXPECT_EQ(path.contents(), counting(4 * size_of()));
}

TEST(Arguments, MustFitTheMode) {
    const Path path;
    const File output(path, {}, MPI_MODE_CREATE | MPI_MODE_WRONLY);
    const File input(path, {}, MPI_MODE_RDONLY);
    output.return_errors();
    input.return_errors();
    int number = 0;
    EXPECT_CLASS(MPI_File_read(output, &number, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    EXPECT_CLASS(MPI_File_write_all(input, &number, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    EXPECT_CLASS(MPI_File_set_size(input, 0), MPI_ERR_READ_ONLY);
}

TEST(FullDisk, OnOneRankReachesAllWithWhatWasWritten) {
    constexpr int count = 20'000;
    const Ints data = interleaved(count, 10);
    for (const char* two_phase : {"enable", "disable"}) {
        for (const char* datarep : {"native", "external32"}) {
            const Path path;
            const File file(path, {{"romio_cb_write", two_phase}, {"cb_buffer_size", "4096"}});
            file.interleave(10, datarep);
            file.return_errors();
            MockDisk disk;
            if (is_last_rank()) disk.full_at = 50'002;
            MPI_Status status;
            const int code = MPI_File_write_all(file, data.data(), count, MPI_INT, &status);
            EXPECT_CLASS(code, MPI_ERR_NO_SPACE);
            EXPECT_NE(text_of(code).find(path), std::string::npos) << text_of(code);

            const int written = count_in(status, MPI_BYTE) / 4;
            EXPECT_GE(written, 12'500 / size_of() - 10);
            EXPECT_EQ(file.position(), written);
            MPI_Request request = MPI_REQUEST_NULL;
            EXPECT_EQ(MPI_File_iwrite_at_all(file, written, data.data() + written, count - written, MPI_INT, &request),
                      MPI_SUCCESS);
            EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);

            // With space again, the program goes on from where the status says.
            disk.full_at = INT64_MAX;
            EXPECT_EQ(MPI_File_write_all(file, data.data() + written, count - written, MPI_INT, &status), MPI_SUCCESS);
            Ints got(count);
            MPI_File_read_at_all(file, 0, got.data(), count, MPI_INT, MPI_STATUS_IGNORE);
            EXPECT_TRUE(got == data);
        }
    }
}

TEST(FullDisk, IsWhatDevFullIs) {
    const File file("/dev/full", {}, MPI_MODE_WRONLY);
    file.interleave();
    file.return_errors();
    const Ints data = interleaved(1000);
    EXPECT_CLASS(MPI_File_write(file, data.data(), 1000, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
    EXPECT_CLASS(MPI_File_write_all(file, data.data(), 1000, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
}

TEST(BadDisk, FailsACollectiveReadEverywhere) {
    const Path path;
    path.fill(counting(10'000 * size_of()));
    const File file(path, {{"cb_buffer_size", "4096"}});
    file.interleave();
    file.return_errors();
    MockDisk disk;
    if (is_last_rank()) disk.broken_at = 20'000;
    Ints got(10'000);
    MPI_Status status;
    EXPECT_CLASS(MPI_File_read_all(file, got.data(), 10'000, MPI_INT, &status), MPI_ERR_IO);
    EXPECT_GE(count_in(status), 5000 / size_of());
    got.resize(count_in(status));
    EXPECT_EQ(got, interleaved(count_in(status)));
}

TEST(SizeLimit, IsAnErrorAndNoSignal) {
    const Path path;
    const File file(path);
    file.return_errors();
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit lowered{1000, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
    MPI_Status status;
    const int writing = MPI_File_write(file, counting(1000).data(), 1000, MPI_INT, &status);
    const int resizing = MPI_File_set_size(file, 2000);
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_CLASS(writing, MPI_ERR_QUOTA);
    EXPECT_CLASS(resizing, MPI_ERR_QUOTA);
    EXPECT_EQ(count_in(status), 250);
}

TEST(Sync, AndCloseLeaveNothingUnsynced) {
    const Path path;
    File file(path);
    file.interleave();
    const MockDisk disk;
    const Ints data = interleaved(100);
    MPI_File_write_all(file, data.data(), 100, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT_EQ(over_ranks(MPI_MAX, disk.unsynced), 1);
    MPI_File_sync(file);
    EXPECT_FALSE(disk.unsynced);
    MPI_File_write(file, data.data(), 100, MPI_INT, MPI_STATUS_IGNORE);
    file.close();
    EXPECT_FALSE(disk.unsynced);
}

TEST(Sync, NeverAcknowledgesDataThatWasLost) {
    const Path path;
    File file(path);
    file.return_errors();
    MockDisk disk;
    if (is_last_rank()) disk.sync_error = EDQUOT;
    MPI_File_write_ordered(file, "data", 4, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_write_shared(file, "data", 4, MPI_CHAR, MPI_STATUS_IGNORE);
    EXPECT_CLASS(MPI_File_sync(file), MPI_ERR_QUOTA);
    EXPECT_CLASS(MPI_File_sync(file), MPI_ERR_QUOTA);
    EXPECT_CLASS(file.close(), MPI_ERR_QUOTA);
    EXPECT_EQ(MPI_File{file}, MPI_FILE_NULL);
}

}  // namespace
}  // namespace test
