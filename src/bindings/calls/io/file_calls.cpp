#include "bindings/calls/io/file_calls.hpp"

#include <array>

#include "bindings/calls/request/request_common.hpp"
#include "datatype/derived/constructors.hpp"
#include "datatype/derived/contents.hpp"

namespace weir::calls {
namespace {

struct ModeBit {
    int constant;
    io::Mode::Flag flag;
};

constexpr std::array<ModeBit, 9> mode_bits{{
    {MPI_MODE_RDONLY, io::Mode::read_only},
    {MPI_MODE_RDWR, io::Mode::read_write},
    {MPI_MODE_WRONLY, io::Mode::write_only},
    {MPI_MODE_CREATE, io::Mode::create},
    {MPI_MODE_EXCL, io::Mode::exclusive},
    {MPI_MODE_DELETE_ON_CLOSE, io::Mode::delete_on_close},
    {MPI_MODE_UNIQUE_OPEN, io::Mode::unique_open},
    {MPI_MODE_SEQUENTIAL, io::Mode::sequential},
    {MPI_MODE_APPEND, io::Mode::append},
}};

io::Mode mode_of(int amode) {
    io::Mode mode;
    for (const ModeBit& bit : mode_bits) {
        if ((amode & bit.constant) != 0) mode.flags |= bit.flag;
    }
    if (amode_of(mode) != amode)
        fail(ErrorClass::amode, "amode is {}, which has bits that are no mode of files", amode);
    return mode;
}

/// The request of a nonblocking independent read or write, which is carried out in the call that starts it.
class CompletedIoRequest final : public p2p::Request {
public:
    void start() override {}
    void collect(p2p::Status& result) override {
        result = {.bytes = io_result.bytes};
        io_result.check();
    }
    [[nodiscard]] std::string describe() const override { return "a file"; }

    io::Outcome io_result;
};

}  // namespace

Ref<io::File> open_file(comm::Communicator& comm, std::string_view name, int amode, const comm::Info* hints) {
    const auto mode = [amode] { return mode_of(amode); };
    auto file = make_ref<io::File>(comm, name, mode, hints);
    file->error_handler = file_error_handler(MPI_FILE_NULL);
    return file;
}

void close_file(HandleSlot<io::File>& file) {
    try {
        file->close();
    } catch (const Error& error) {
        file.free();
        throw CallError(error, &*file);
    }
    file.free();
}

int amode_of(io::Mode mode) {
    int amode = 0;
    for (const ModeBit& bit : mode_bits) {
        if (mode.has(bit.flag)) amode |= bit.constant;
    }
    return amode;
}

io::Whence whence_of(int whence) {
    switch (whence) {
        case MPI_SEEK_SET: return io::Whence::set;
        case MPI_SEEK_CUR: return io::Whence::current;
        case MPI_SEEK_END: return io::Whence::end;
        default: fail(ErrorClass::arg, "whence is {}, and must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
    }
}

Ref<comm::Info> file_hints(const io::File& file) {
    Ref<comm::Info> info = file.hints();
    if (file.name.size() < MPI_MAX_INFO_VAL) info->set("filename", file.name);
    return info;
}

void set_file_view(io::File& file, Count displacement, LazyDatatype etype, LazyDatatype filetype,
                   std::string_view datarep, const comm::Info* hints) {
    const auto view = [&] {
        const auto given = displacement == MPI_DISPLACEMENT_CURRENT ? std::nullopt : std::optional(displacement);
        return io::File::NewView{given, etype.get(), filetype.get(), datarep};
    };
    file.set_view(view, hints);
}

datatype::TypeRef type_for_user(const datatype::Datatype& type) {
    if (type.contents() == nullptr || type.contents()->is_fortran_kind()) return &type;
    return datatype::duplicate(type);
}

void store_status(const io::Outcome& io_result, StatusSlot status) {
    status.set({.bytes = io_result.bytes});
    io_result.check();
}

void transfer(io::File& file, io::IoDirection direction, io::AccessStart start, const datatype::Buffer& memory,
              StatusSlot status) {
    status.set({});
    store_status(file.transfer(direction, start, memory), status);
}

void transfer(io::File& file, io::IoDirection direction, io::AccessStart start, const datatype::Buffer& memory,
              RequestSlot request) {
    auto finished = std::make_unique<CompletedIoRequest>();
    finished->io_result = file.transfer(direction, start, memory);
    start_and_publish(std::move(finished), &file, request);
}

void transfer_all(io::File& file, io::IoDirection direction, io::AccessStart start, const LazyBuffer& memory,
                  StatusSlot status) {
    store_status(file.transfer_all(direction, start, [&] { return memory.get(); }), status);
}

void transfer_all(io::File& file, io::IoDirection direction, io::AccessStart start, const LazyBuffer& memory,
                  RequestSlot request) {
    start_and_publish(file.transfer_all_nonblocking(direction, start, [&] { return memory.get(); }), &file, request);
}

void begin_split(io::File& file, io::IoDirection direction, io::AccessStart start, const LazyBuffer& memory) {
    file.begin_split(direction, start, [&] { return memory.get(); });
}

}  // namespace weir::calls
