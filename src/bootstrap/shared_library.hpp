#pragma once

#include <array>
#include <csignal>
#include <string>

/// Libraries that Weir loads on demand (PMIx, libfabric), and that must not disturb the program's signals.
namespace weir::bootstrap {

/// A library loaded by dlopen. It is never unloaded, since its threads and exit handlers may outlast its use.
class SharedLibrary {
public:
    /// The constructor and `function` throw with the loader's own message, and with `advice`.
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

/// The scope in which a library is loaded and initialised. Signal handlers that the library installs are undone.
/// Threads that the library starts block every signal, and are counted by `count_library_threads`.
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

/// How many threads of this process, or of another, were started by loaded libraries, and so will never call MPI.
int count_library_threads();
int count_library_threads_of(unsigned process);

}  // namespace weir::bootstrap
