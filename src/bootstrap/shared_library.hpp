#pragma once

#include <array>
#include <csignal>
#include <string>

/// Libraries that Weir loads only when it needs them, and that must leave the process alone as Weir does.
namespace weir::bootstrap {

/// It is never unloaded, since its threads and exit handlers may outlast its use.
class SharedLibrary {
public:
    /// Both throw with the loader's own words, and with `advice`.
    SharedLibrary(const char* name, std::string advice);
    template <class Function>
    [[nodiscard]] Function* function(const char* name, const char* version = nullptr) const {
        return reinterpret_cast<Function*>(find(name, version));
    }

private:
    [[nodiscard]] void* find(const char* name, const char* version) const;

    void* handle_;
    std::string advice_;
};

/// The scope in which such a library is loaded and started. The signal handlers that it installs are taken back.
/// The threads that it starts block every signal, and are counted by `count_library_threads`.
class LibraryInitScope {
public:
    LibraryInitScope();
    LibraryInitScope(const LibraryInitScope&) = delete;
    LibraryInitScope& operator=(const LibraryInitScope&) = delete;
    ~LibraryInitScope();

private:
    std::array<struct sigaction, NSIG> actions_{};
    sigset_t mask_{};
    std::array<char, 16> thread_name_{};
};

/// How many threads of this process were started by such libraries, and so will never call MPI.
int count_library_threads();
/// The same for another process.
int count_library_threads_of(unsigned process);

}  // namespace weir::bootstrap
