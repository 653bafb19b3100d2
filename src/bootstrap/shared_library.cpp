#include "bootstrap/shared_library.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>

#include "base/core/error.hpp"
#include "base/os/limits.hpp"
#include "base/os/os.hpp"

namespace weir::bootstrap {
namespace {

/// Marks a library's threads, since a thread inherits the name of its creator. Counting the threads before and after
/// would also include any that the program starts meanwhile.
constexpr const char* library_thread_name = "weir-library";
bool library_was_loaded = false;

void check_thread_call(int error, const char* call) {
    if (error != 0) fail(ErrorClass::other, "{} failed: {}", call, std::strerror(error));
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name, std::string advice)
    : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)), advice_(std::move(advice)) {
    if (handle_ == nullptr) throw Error(ErrorClass::other, text("cannot load {}", dlerror()), advice_);
}

void* SharedLibrary::find(const char* name, const char* version) const {
    void* found = version != nullptr ? dlvsym(handle_, name, version) : dlsym(handle_, name);
    if (found == nullptr) throw Error(ErrorClass::other, text("cannot use {}", dlerror()), advice_);
    return found;
}

LibraryInitScope::LibraryInitScope() {
    // sigaction fails, harmlessly, for the signals that the C library reserves.
    for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &actions_[signal]);
    check_thread_call(pthread_getname_np(pthread_self(), thread_name_.data(), thread_name_.size()), "naming a thread");
    check_thread_call(pthread_setname_np(pthread_self(), library_thread_name), "naming a thread");
    sigset_t all;
    sigfillset(&all);
    check_thread_call(pthread_sigmask(SIG_BLOCK, &all, &mask_), "pthread_sigmask");
    library_was_loaded = true;
}

LibraryInitScope::~LibraryInitScope() {
    for (int signal = 1; signal < NSIG; ++signal) {
        struct sigaction now {};
        if (sigaction(signal, nullptr, &now) == 0 && now.sa_handler != actions_[signal].sa_handler) {
            sigaction(signal, &actions_[signal], nullptr);
        }
    }
    pthread_setname_np(pthread_self(), thread_name_.data());
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

int count_library_threads() { return library_was_loaded ? count_library_threads_of(getpid()) : 0; }

int count_library_threads_of(unsigned process) {
    const std::string folder = text("/proc/{}/task", process);
    const std::string wanted = text("{}\n", library_thread_name);
    int count = 0;
    for (const std::string& thread : os::list_folder(folder)) {
        if (limits::read_kernel_file(text("{}/{}/comm", folder, thread)) == wanted) ++count;
    }
    return count;
}

}  // namespace weir::bootstrap
