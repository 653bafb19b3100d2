#include "random/files/handle.hpp"

#include <cstdio>
#include <cstdlib>

namespace model::files {
namespace {

constexpr std::uint8_t untouched = 0xee;

MPI_Info random_hints(Rng& rng) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    if (rng.one_in(3)) return info;
    for (const char* key : {"romio_cb_read", "romio_cb_write", "romio_ds_read", "romio_ds_write"}) {
        MPI_Info_set(info, key, rng.one_of({"automatic", "enable", "enable", "disable"}));
    }
    for (const char* key : {"cb_buffer_size", "ind_rd_buffer_size", "ind_wr_buffer_size"}) {
        MPI_Info_set(info, key, rng.one_of({"4096", "10001", "1048576"}));
    }
    MPI_Info_set(info, "cb_nodes", rng.one_of({"1", "2", "8"}));
    return info;
}

}  // namespace

void wrong(const std::string& what) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::fprintf(stderr, "wrong result on rank %d with seed %s: %s\n", rank, std::to_string(current_seed).c_str(),
                 what.c_str());
    MPI_Abort(MPI_COMM_WORLD, 1);
    std::abort();
}

void Runs::add(int offset, int length) {
    offsets.push_back(offset);
    lengths.push_back(length);
    bytes += length;
}

Handle::Handle(MPI_Comm comm, const std::string& path, int mode, Rng& rng) {
    MPI_Info hints = random_hints(rng);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(comm, path.c_str(), mode, hints, &file_);
    MPI_Info_free(&hints);
}

void Handle::view(const Runs& runs, const char* datarep) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_indexed(static_cast<int>(runs.offsets.size()), runs.lengths.data(), runs.offsets.data(), MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file_, 0, MPI_BYTE, type, datarep, MPI_INFO_NULL);
    MPI_Type_free(&type);
}

void Handle::view_all() { MPI_File_set_view(file_, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL); }

void Handle::prepare(Form form, int bytes, bool gaps) {
    form_ = form;
    bytes_ = bytes;
    spacing_ = gaps ? 2 : 1;
    buffer_.assign(bytes * spacing_, untouched);
    MPI_Type_create_resized(MPI_BYTE, 0, spacing_, &type_);
    MPI_Type_commit(&type_);
}

void Handle::begin_write(Form form, const Bytes& data, bool gaps) {
    prepare(form, static_cast<int>(data.size()), gaps);
    std::uint8_t* from = buffer_.data();
    for (int index = 0; index < bytes_; ++index) from[index * spacing_] = data[index];
    switch (form) {
        case Form::independent: MPI_File_write_at(file_, 0, from, bytes_, type_, &status_); break;
        case Form::nonblocking: MPI_File_iwrite_at(file_, 0, from, bytes_, type_, &request_); break;
        case Form::collective: MPI_File_write_at_all(file_, 0, from, bytes_, type_, &status_); break;
        case Form::nonblocking_collective: MPI_File_iwrite_at_all(file_, 0, from, bytes_, type_, &request_); break;
        case Form::split: MPI_File_write_at_all_begin(file_, 0, from, bytes_, type_); break;
    }
}

void Handle::begin_read(Form form, int bytes, bool gaps) {
    prepare(form, bytes, gaps);
    std::uint8_t* to = buffer_.data();
    switch (form) {
        case Form::independent: MPI_File_read_at(file_, 0, to, bytes, type_, &status_); break;
        case Form::nonblocking: MPI_File_iread_at(file_, 0, to, bytes, type_, &request_); break;
        case Form::collective: MPI_File_read_at_all(file_, 0, to, bytes, type_, &status_); break;
        case Form::nonblocking_collective: MPI_File_iread_at_all(file_, 0, to, bytes, type_, &request_); break;
        case Form::split: MPI_File_read_at_all_begin(file_, 0, to, bytes, type_); break;
    }
}

int Handle::moved_bytes() {
    if (request_ != MPI_REQUEST_NULL) MPI_Wait(&request_, &status_);
    int bytes = 0;
    MPI_Get_count(&status_, type_, &bytes);
    MPI_Type_free(&type_);
    return bytes;
}

void Handle::end_write() {
    if (form_ == Form::split) MPI_File_write_at_all_end(file_, buffer_.data(), &status_);
    if (moved_bytes() != bytes_) wrong("the status of a write has another count");
}

Bytes Handle::end_read() {
    if (form_ == Form::split) MPI_File_read_at_all_end(file_, buffer_.data(), &status_);
    Bytes data(moved_bytes());
    for (std::size_t index = 0; index < data.size(); ++index) {
        data[index] = std::exchange(buffer_[index * spacing_], untouched);
    }
    if (buffer_ != Bytes(buffer_.size(), untouched)) wrong("a read changed bytes that it did not count");
    return data;
}

void Handle::write(Form form, const Bytes& data) {
    begin_write(form, data, false);
    end_write();
}

Bytes Handle::read(Form form, int bytes) {
    begin_read(form, bytes, false);
    return end_read();
}

int Handle::size() const {
    MPI_Offset bytes = -1;
    MPI_File_get_size(file_, &bytes);
    return static_cast<int>(bytes);
}

}  // namespace model::files
