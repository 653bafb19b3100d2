#include "io/posix/file_system.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <utility>

#include "base/core/text.hpp"
#include "base/core/text_fields.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/os/limits.hpp"
#include "io/posix/blocking_syscall.hpp"

namespace weir::io {
namespace {

/// Linux has statx from 4.11 on. On older kernels, the C library's emulation rejects AT_STATX_FORCE_SYNC with EINVAL.
/// Sandboxes that do not know the call return EPERM.
bool statx_is_missing(int error) { return error == ENOSYS || error == EINVAL || error == EPERM; }

int fetch_attributes(int fd, const char* path) {
    struct statx status {};
    return blocking_syscall(
        [&] { return statx(fd, path, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_SIZE, &status); });
}

/// Errors are ignored here: a bad directory is reported when the file in it is opened.
void revalidate_directory(const std::string& path) {
    if (fetch_attributes(AT_FDCWD, path.c_str()) == 0 || !statx_is_missing(errno)) return;
    // Opening a directory asks the server too, unless the mount has `nocto`.
    const FileDescriptor opened(
        blocking_syscall([&] { return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
}

bool is_listed_as_9p(dev_t device) {
    const std::string mounts = limits::read_kernel_file("/proc/self/mountinfo", SIZE_MAX);
    const std::string name = text(" {}:{} ", major(device), minor(device));
    for (const std::string_view line : split_at('\n', mounts)) {
        if (line.find(name) != std::string_view::npos && line.find(" - 9p ") != std::string_view::npos) return true;
    }
    return false;
}

/// statfs cannot detect 9p, by which virtual machines share folders: 9p reports the type of its server's file system.
bool is_9p(dev_t device) {
    if (major(device) != 0) return false;
    // Cache the last answer: a host may have thousands of mounts, and a program's files are mostly on one mount.
    static dev_t last_device = 0;
    static bool last_is_9p = false;
    if (std::exchange(last_device, device) != device) last_is_9p = is_listed_as_9p(device);
    return last_is_9p;
}

}  // namespace

FileSystem file_system_of(int fd, dev_t device) {
    if (is_9p(device)) return FileSystem::weakly_coherent;
    struct statfs status {};
    if (blocking_syscall([&] { return fstatfs(fd, &status); }) != 0) return FileSystem::weakly_coherent;
    switch (static_cast<std::uint32_t>(status.f_type)) {
        case 0x0000ef53:  // ext4
        case 0x58465342:  // XFS
        case 0xf2f52010:  // F2FS
        case 0x9123683e:  // Btrfs
        case 0x794c7630:  // overlayfs
        case 0x01021994:  // tmpfs
            return FileSystem::local;
        case 0x00006969: return FileSystem::nfs;
        case 0x65735546:  // FUSE, and so virtiofs, GlusterFS and sshfs
        case 0x19830326:  // BeeGFS
        case 0x20030528:  // OrangeFS
        case 0xff534d42:  // CIFS
        case 0xfe534d42:  // SMB 2 and 3
        case 0x01021997:  // 9p
        case 0x5346414f:  // OpenAFS
        case 0x6b414653:  // the kernel's AFS
        case 0x786f4256:  // VirtualBox's shared folders
            return FileSystem::weakly_coherent;
        default: return FileSystem::coherent;
    }
}

std::string directory_of(const std::string& path) {
    const std::size_t slash = path.rfind('/');
    return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

bool revalidate_file(int fd) { return fetch_attributes(fd, "") == 0 || statx_is_missing(errno); }

void revalidate_name(const std::string& path) { revalidate_directory(directory_of(path)); }

void revalidate_path(const std::string& path) {
    if (!path.starts_with('/')) revalidate_directory(".");
    for (std::size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
        revalidate_directory(path.substr(0, slash + 1));
    }
}

}  // namespace weir::io
