#pragma once

#include <mpi.h>

#include <cstdint>
#include <string>
#include <vector>

#include "random/rng.hpp"

namespace model::files {

using Bytes = std::vector<std::uint8_t>;

/// Ends the job, and says what went wrong in which program.
[[noreturn]] void wrong(const std::string& what);
inline Seed current_seed = 0;

/// Byte ranges of a file, in ascending order.
struct Runs {
    void add(int offset, int length);

    std::vector<int> offsets;
    std::vector<int> lengths;
    int bytes = 0;
};

enum class Form : std::uint8_t { independent, nonblocking, collective, nonblocking_collective, split };

/// An open file of MPI's, with random hints, on which any error is fatal.
class Handle {
public:
    Handle(MPI_Comm comm, const std::string& path, int mode, Rng& rng);
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() { MPI_File_close(&file_); }

    operator MPI_File() const { return file_; }

    void view(const Runs& runs, const char* datarep = "native");
    void view_all();

    /// Accesses start at the view's first byte. With `gaps`, the buffer has an unused byte after each byte of data.
    void begin_write(Form form, const Bytes& data, bool gaps);
    void begin_read(Form form, int bytes, bool gaps);
    void end_write();
    /// Gives as many bytes as the status says.
    Bytes end_read();

    void write(Form form, const Bytes& data);
    Bytes read(Form form, int bytes);
    [[nodiscard]] int size() const;

private:
    void prepare(Form form, int bytes, bool gaps);
    int moved_bytes();

    MPI_File file_ = MPI_FILE_NULL;
    Form form_ = Form::independent;
    int bytes_ = 0;
    int spacing_ = 1;
    Bytes buffer_;
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
    MPI_Request request_ = MPI_REQUEST_NULL;
    MPI_Status status_{};
};

}  // namespace model::files
