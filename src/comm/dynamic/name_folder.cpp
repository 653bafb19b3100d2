#include "comm/dynamic/name_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/core/error.hpp"

namespace weir::comm {
namespace {

/// The header has the format's version. Only the port name follows the header.
constexpr std::string_view name_file_header = "weir-name 1\n";
constexpr std::size_t max_name_file_bytes = 4096;

/// A publisher locks the first byte before it writes the file, and the second byte afterwards.
enum class LockByte : std::uint8_t { claimed, written };

struct flock lock_on(LockByte byte) {
    return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(byte), .l_len = 1};
}

[[noreturn]] void fail_on_name_file(std::string_view action, const std::string& file) {
    const int error = errno;
    throw Error(ErrorClass::other, text("cannot {} {}: {}", action, file, std::strerror(error)),
                error == ENAMETOOLONG ? "choose a shorter service_name"
                                      : "set WEIR_NAMES to a folder of yours, on a file system that has locks");
}

bool try_lock(LockByte byte, const FileDescriptor& opened, const std::string& file) {
    struct flock lock = lock_on(byte);
    if (fcntl(opened.number(), F_OFD_SETLK, &lock) == 0) return true;
    if (errno != EAGAIN && errno != EACCES) fail_on_name_file("lock", file);
    return false;
}

/// False once the open file has been removed, or another file has taken its name.
bool still_named(const FileDescriptor& opened, const std::string& file) {
    struct stat ours {};
    struct stat named {};
    return fstat(opened.number(), &ours) == 0 && lstat(file.c_str(), &named) == 0 && ours.st_ino == named.st_ino;
}

}  // namespace

NameFolder::~NameFolder() {
    for (const auto& [file, opened] : locks_by_file_) {
        // If unlink fails, the file stays with no lock, and so does not count as published.
        if (still_named(opened, file)) unlink(file.c_str());
    }
}

std::string NameFolder::file_of(std::string_view service) const {
    std::string file = path_ + "/";
    for (const unsigned char letter : service) {
        const bool plain = letter > ' ' && letter <= '~' && letter != '/' && letter != '%';
        file += plain ? std::string(1, static_cast<char>(letter)) : text("%{:02x}", letter);
    }
    return file + ".weir-name";
}

bool NameFolder::publish(std::string_view service, std::string_view port) {
    const std::string file = file_of(service);
    FileDescriptor opened;
    do {
        // Whoever knows a port name can connect, so only the owner may read the file.
        opened = FileDescriptor(open(file.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
        if (!opened.is_open()) fail_on_name_file("create", file);
        if (!try_lock(LockByte::claimed, opened, file)) return false;
    } while (!still_named(opened, file));

    const std::string contents = text("{}{}", name_file_header, port);
    errno = ENOSPC;  // A short write sets no errno.
    if (ftruncate(opened.number(), 0) != 0 ||
        write(opened.number(), contents.data(), contents.size()) != std::ssize(contents) ||
        fsync(opened.number()) != 0) {
        fail_on_name_file("write", file);
    }
    if (!try_lock(LockByte::written, opened, file)) return false;
    locks_by_file_[file] = std::move(opened);
    return true;
}

bool NameFolder::unpublish(std::string_view service) {
    const std::string file = file_of(service);
    const bool removed = unlink(file.c_str()) == 0;
    if (!removed && errno != ENOENT) fail_on_name_file("remove", file);
    locks_by_file_.erase(file);
    return removed;
}

std::optional<std::string> NameFolder::look_up(std::string_view service) const {
    const std::string file = file_of(service);
    const FileDescriptor opened(open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!opened.is_open()) {
        if (errno == ENOENT && access(path_.c_str(), F_OK) == 0) return std::nullopt;
        fail_on_name_file("open", file);
    }
    struct flock lock = lock_on(LockByte::written);
    if (fcntl(opened.number(), F_OFD_GETLK, &lock) != 0) fail_on_name_file("lock", file);
    if (lock.l_type == F_UNLCK) return std::nullopt;

    std::array<char, max_name_file_bytes> buffer{};
    const ssize_t length = read(opened.number(), buffer.data(), buffer.size());
    if (length < 0) fail_on_name_file("read", file);
    const std::string_view contents(buffer.data(), length);
    if (!contents.starts_with(name_file_header)) {
        throw Error(ErrorClass::name, text("{} is not in the format of this release", file),
                    "run both programs with the same release of Weir");
    }
    return std::string(contents.substr(name_file_header.size()));
}

}  // namespace weir::comm
