#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace weir::io {

/// The kinds of file system, by what their caches promise.
enum class FileSystem : std::uint8_t {
    /// One page cache serves all users of the file, through system calls and through mappings.
    local,
    /// Every host sees a write once it has returned, as on Lustre, GPFS and CephFS. The default for unknown types.
    coherent,
    /// Each host has its own cache, which writes back whole pages. O_DIRECT bypasses the cache, at any alignment.
    nfs,
    /// Each host has its own cache, and O_DIRECT may be refused or leave a part of the cache in use.
    weakly_coherent,
};

/// The kind of file system that an open file is on. `device` is the file's `st_dev`.
FileSystem file_system_of(int fd, dev_t device);

/// The directory of a path, with a trailing slash: "./" for a bare name.
std::string directory_of(const std::string& path);

/// Makes a network file system ask its server for the size of an open file. False, with `errno` set, on failure.
[[nodiscard]] bool revalidate_file(int fd);

/// Makes a network file system check its cached names in the path's directory with the server, since another host may
/// have created, removed or replaced the file.
void revalidate_name(const std::string& path);
/// Like `revalidate_name`, for every directory on the way to the file.
void revalidate_path(const std::string& path);

}  // namespace weir::io
