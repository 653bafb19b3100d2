#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace weir::io {

/// The kinds of file system, by what their caches promise.
enum class FileSystem : std::uint8_t {
    /// One page cache serves all who use the file, through calls and through mappings.
    local,
    /// Every host sees a write once it has returned, as on Lustre, GPFS and CephFS. Unknown ones count as this kind.
    coherent,
    /// Each host has a cache of its own, which writes back whole pages. O_DIRECT bypasses it, at any alignment.
    nfs,
    /// Each host has a cache of its own, and O_DIRECT may be refused or leave a part of it in use.
    weakly_coherent,
};

/// The kind that an open file is on. `device` is its `st_dev`.
FileSystem file_system_of(int fd, dev_t device);

/// The directory of a path, with its slash. That of a bare name is "./".
std::string directory_of(const std::string& path);

/// Has a network file system ask its server for the size of an open file. False, with `errno`, if that fails.
[[nodiscard]] bool revalidate_file(int fd);

/// Has a network file system check with its server what it remembers of the names in the directory of a path. Another
/// host may have made, removed or replaced the file.
void revalidate_name(const std::string& path);
/// The same for all directories on the way to the file.
void revalidate_path(const std::string& path);

}  // namespace weir::io
