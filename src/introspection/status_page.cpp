#include "introspection/status_page.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace weir::introspection {
namespace {

constexpr int fixed_size = F_SEAL_SHRINK | F_SEAL_GROW;

StatusPage* map_page(const FileDescriptor& file) {
    void* memory = mmap(nullptr, sizeof(StatusPage), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
    return memory != MAP_FAILED ? static_cast<StatusPage*>(memory) : nullptr;
}

StatusPage* make_shared_page() {
    // Sizing a file past ulimit -f would kill the process, and a rank with few file descriptors needs them all.
    constexpr rlim_t min_descriptor_limit = 64;
    rlimit size{};
    rlimit descriptors{};
    if (getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < sizeof(StatusPage) ||
        getrlimit(RLIMIT_NOFILE, &descriptors) != 0 || descriptors.rlim_cur < min_descriptor_limit) {
        return nullptr;
    }
    FileDescriptor file(memfd_create(StatusPage::name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    // If a standard stream is closed, the program's output must not land on the status page.
    if (file.is_open() && file.number() <= STDERR_FILENO) {
        file = FileDescriptor(fcntl(file.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    }
    if (!file.is_open() || fchmod(file.number(), S_IRUSR | S_IWUSR) != 0 ||
        ftruncate(file.number(), sizeof(StatusPage)) != 0 || fcntl(file.number(), F_ADD_SEALS, fixed_size) != 0) {
        return nullptr;
    }
    StatusPage* page = map_page(file);
    // Other processes find the page by this descriptor. Weir never closes it, as the program may reuse the number.
    if (page != nullptr) file.release();
    return page;
}

}  // namespace

StatusPage& StatusPage::own() {
    static StatusPage private_page{};
    static StatusPage* const shared = make_shared_page();
    return shared != nullptr ? *shared : private_page;
}

void StatusPage::publish(const RankSnapshot& current) {
    const std::uint32_t writing = sequence.load(std::memory_order_relaxed) | 1;
    sequence.store(writing, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_release);
    snapshot = current;
    sequence.store(writing + 1, std::memory_order_release);
}

std::optional<RankSnapshot> StatusPage::read() const {
    constexpr int tries = 1000;
    for (int attempt = 0; attempt < tries; ++attempt) {
        const std::uint32_t before = sequence.load(std::memory_order_acquire);
        const RankSnapshot copy = snapshot;
        std::atomic_thread_fence(std::memory_order_acquire);
        if (before % 2 == 0 && sequence.load(std::memory_order_relaxed) == before) {
            return copy.ranks > 0 ? std::optional(copy) : std::nullopt;
        }
        os::yield();
    }
    return std::nullopt;
}

void StatusPage::watch(os::Nanoseconds time, bool call_sites) {
    watched_until = std::max(watched_until.load(), os::now() + time);
    if (call_sites) wants_call_sites = true;
    entry_flags |= Call::watched;
}

void StatusPageUnmapper::operator()(StatusPage* page) const noexcept {
    if (munmap(page, sizeof(StatusPage)) != 0) print_stderr("weir: warning: cannot unmap a rank's status page\n");
}

MappedStatusPage open_status_page(pid_t process) {
    const auto close_folder = [](DIR* folder) { closedir(folder); };
    const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir(text("/proc/{}/fd", process).c_str()));
    const std::string wanted = text("/memfd:{} (deleted)", StatusPage::name);
    while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
        std::array<char, 64> target{};
        if (readlinkat(dirfd(folder.get()), entry->d_name, target.data(), target.size() - 1) < 0) continue;
        if (wanted != target.data()) continue;
        const FileDescriptor file(openat(dirfd(folder.get()), entry->d_name, O_RDWR | O_CLOEXEC | O_NONBLOCK));
        struct stat file_status {};
        const bool valid = file.is_open() &&
                           (std::max(0, fcntl(file.number(), F_GET_SEALS)) & fixed_size) == fixed_size &&
                           fstat(file.number(), &file_status) == 0 && file_status.st_size == sizeof(StatusPage);
        if (valid) return MappedStatusPage(map_page(file));
    }
    return nullptr;
}

}  // namespace weir::introspection
