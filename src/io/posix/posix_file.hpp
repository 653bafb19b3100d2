#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/os/file_descriptor.hpp"
#include "io/io_types.hpp"
#include "io/posix/file_system.hpp"
#include "p2p/engine.hpp"

namespace weir::io {

/// A file name without a prefix, such as "ufs:", that names a kind of file system.
std::string strip_fs_prefix(std::string_view name);
void delete_file(const std::string& path);

/// One rank's hold on a file: the system calls, with their failures in MPI's classes. Each runs under a Call::Pause.
class PosixFile {
public:
    explicit PosixFile(p2p::Engine& engine) : engine_(engine) {}

    /// The first rank, which creates the file if the mode says so.
    void open_first(const std::string& path, Mode mode, unsigned permissions);
    /// The other ranks, afterwards.
    void open_again(const std::string& path, Mode mode);
    /// Once it is open. Other hosts may use the file too, so this bypasses a cache that would not see their writes, or
    /// would write over them. If `unique_open`, nobody else changes the file or needs to see its changes until it is
    /// closed.
    void choose_caching(Mode mode, bool unique_open);
    void close();

    /// It holds wherever the working directory goes.
    [[nodiscard]] const std::string& absolute_path() const { return absolute_path_; }
    /// A file that is opened for writing only is readable too, where its permissions allow that.
    [[nodiscard]] bool readable() const { return readable_; }
    [[nodiscard]] int fd() const { return descriptor_.number(); }
    [[nodiscard]] p2p::Engine& engine() const { return engine_; }
    [[nodiscard]] FileSystem file_system() const { return file_system_; }

    /// These go on after short counts and signals. A read stops early only at the end of the file.
    [[nodiscard]] Outcome read(Count offset, std::byte* to, Count bytes) const;
    [[nodiscard]] Outcome write(Count offset, const std::byte* from, Count bytes);
    /// For bytes that are to be written back. Those past the end of the file are zero.
    void read_padded(Count offset, std::byte* to, Count bytes) const;
    /// For writes that bypass `write`: whether ulimit -f allows this size, and that there is something to sync.
    [[nodiscard]] bool size_allowed(Count bytes) const;
    void mark_changed() { changed_ = true; }

    [[nodiscard]] Count size() const;
    void resize(Count bytes);
    void preallocate(Count bytes);
    /// Puts this rank's changes on disk, the name of a file that it created among them.
    void sync();
    void sync_data();
    /// Makes a host forget the data and the size that it has cached, where those may be out of date.
    void invalidate_cache() const;

private:
    [[nodiscard]] bool try_open(Mode mode, int flags, unsigned permissions);
    void finish_opening();
    [[nodiscard]] bool set_direct(bool direct) const;
    [[nodiscard]] bool stop_direct_if_refused() const;
    void extend_with_zeros(Count bytes);
    void require_size_allowed(Count bytes) const;
    [[noreturn]] void fail_to(std::string_view action) const;

    p2p::Engine& engine_;
    FileDescriptor descriptor_;
    std::string path_;
    std::string absolute_path_;
    FileSystem file_system_ = FileSystem::coherent;
    mutable bool direct_ = false;
    /// The file is at least this long, until the next `invalidate_cache`.
    mutable Count known_size_ = 0;
    bool readable_ = false;
    bool regular_ = false;
    bool changed_ = false;
    bool name_unsynced_ = false;
    /// The system reports lost data only once, and would acknowledge the next sync.
    int sync_error_ = 0;
};

}  // namespace weir::io
