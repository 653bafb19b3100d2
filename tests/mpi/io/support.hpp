#pragma once

#include <unistd.h>

#include <array>
#include <cstdio>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "mpi/datatype/support.hpp"
#include "mpi/io/mock_disk.hpp"

#define EXPECT_CLASS(call, error_class) EXPECT_EQ(test::class_of(call), error_class)

namespace test {

using Ints = std::vector<int>;
using HintList = std::vector<std::pair<std::string, std::string>>;

inline constexpr int read_write = MPI_MODE_CREATE | MPI_MODE_RDWR;

inline Ints counting(int count, int first = 0) {
    Ints numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

inline int count_in(const MPI_Status& status, MPI_Datatype type = MPI_INT) {
    int count = -1;
    MPI_Get_count(&status, type, &count);
    return count;
}

inline int over_ranks(MPI_Op operation, int value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, MPI_COMM_WORLD);
    return value;
}

/// A path that all ranks share, of a file that does not exist yet. The functions are collective, and bypass MPI-IO.
class Path {
public:
    Path() {
        static int made = 0;
        name_ = testing::TempDir() + "weir_io." + std::to_string(over_ranks(MPI_MAX, getpid())) + "." +
                std::to_string(++made);
    }
    Path(const Path&) = delete;
    Path& operator=(const Path&) = delete;
    ~Path() {
        MPI_Barrier(MPI_COMM_WORLD);
        unlink(*this);
    }

    operator const char*() const { return name_.c_str(); }
    [[nodiscard]] bool exists() const { return access(*this, F_OK) == 0; }

    void fill(const Ints& contents) const {
        if (rank_in() == 0) {
            std::FILE* stream = std::fopen(*this, "w");
            EXPECT_EQ(std::fwrite(contents.data(), sizeof(int), contents.size(), stream), contents.size());
            std::fclose(stream);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }

    [[nodiscard]] Ints contents() const {
        MPI_Barrier(MPI_COMM_WORLD);
        std::FILE* stream = std::fopen(*this, "r");
        std::fseek(stream, 0, SEEK_END);
        Ints contents(std::ftell(stream) / sizeof(int));
        std::rewind(stream);
        contents.resize(std::fread(contents.data(), sizeof(int), contents.size(), stream));
        std::fclose(stream);
        MPI_Barrier(MPI_COMM_WORLD);
        return contents;
    }

private:
    std::string name_;
};

/// An open file on which any error is fatal, until `return_errors`.
class File {
public:
    explicit File(const char* name, const HintList& hints = {}, int mode = read_write, MPI_Comm comm = MPI_COMM_WORLD) {
        MPI_Info info = MPI_INFO_NULL;
        MPI_Info_create(&info);
        for (const auto& [key, value] : hints) MPI_Info_set(info, key.c_str(), value.c_str());
        EXPECT_EQ(MPI_File_open(comm, name, mode, info, &handle_), MPI_SUCCESS);
        MPI_Info_free(&info);
        MPI_File_set_errhandler(handle_, MPI_ERRORS_ARE_FATAL);
    }
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File() {
        if (handle_ != MPI_FILE_NULL) {
            EXPECT_EQ(close(), MPI_SUCCESS);
        }
    }

    operator MPI_File() const { return handle_; }
    int close() { return MPI_File_close(&handle_); }
    void return_errors() const { MPI_File_set_errhandler(handle_, MPI_ERRORS_RETURN); }

    void view_ints(const char* datarep = "native") const {
        MPI_File_set_view(handle_, 0, MPI_INT, MPI_INT, datarep, MPI_INFO_NULL);
    }

    /// Distributes the file's ints block-cyclically over `members`, and sets the view to the blocks of `member`.
    void interleave(int block = 1, const char* datarep = "native", int member = rank_in(),
                    int members = size_of()) const {
        Type run;
        Type tile;
        const MPI_Aint bytes = block * MPI_Aint{sizeof(int)};
        MPI_Type_contiguous(block, MPI_INT, run.out());
        MPI_Type_create_resized(run, 0, bytes * members, tile.out());
        MPI_File_set_view(handle_, bytes * member, MPI_INT, tile.committed(), datarep, MPI_INFO_NULL);
    }

    [[nodiscard]] MPI_Offset position() const { return ask(MPI_File_get_position); }
    [[nodiscard]] MPI_Offset shared_position() const { return ask(MPI_File_get_position_shared); }
    [[nodiscard]] MPI_Offset size() const { return ask(MPI_File_get_size); }

    [[nodiscard]] std::string hint(const char* key) const {
        MPI_Info info = MPI_INFO_NULL;
        MPI_File_get_info(handle_, &info);
        std::array<char, MPI_MAX_INFO_VAL + 1> value{};
        int length = value.size();
        int found = 0;
        MPI_Info_get_string(info, key, &length, value.data(), &found);
        MPI_Info_free(&info);
        return value.data();
    }

private:
    MPI_Offset ask(int (*function)(MPI_File, MPI_Offset*)) const {
        MPI_Offset offset = -1;
        function(handle_, &offset);
        return offset;
    }

    MPI_File handle_ = MPI_FILE_NULL;
};

/// This rank's ints of a file that counts up from 0 and is distributed block-cyclically.
inline Ints interleaved(int count, int block = 1) {
    Ints numbers(count);
    const int ranks = size_of();
    const int rank = rank_in();
    for (int index = 0; index < count; ++index) numbers[index] = (index / block * ranks + rank) * block + index % block;
    return numbers;
}

}  // namespace test
