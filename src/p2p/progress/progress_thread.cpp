#include "p2p/progress/progress_thread.hpp"

#include <csignal>
#include <cstdlib>

#include "p2p/process.hpp"

namespace weir::p2p {

ProgressThread::ProgressThread(ProgressLoop& loop, transport::Router& router) : router_(router) {
    Call::enable_locking();
    // The program's signals must go to its own threads, so this one starts with all of them blocked.
    struct Blocked {
        Blocked() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &before);  // It fails only for an unknown first argument.
        }
        ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
        sigset_t before{};
    } const blocked;
    try {
        thread_ = std::thread([this, &loop] { run(loop); });
    } catch (const std::system_error& error) {
        throw Error(ErrorClass::other, text("cannot start the thread of WEIR_ASYNC_PROGRESS: {}", error.what()),
                    "raise ulimit -u and ulimit -v, or unset WEIR_ASYNC_PROGRESS");
    }
    ++os::library_threads;
}

ProgressThread::~ProgressThread() {
    stopping_ = true;
    router_.wake();
    const Call::Pause pause;
    thread_.join();
    --os::library_threads;
}

void ProgressThread::run(ProgressLoop& loop) const {
    static constexpr CallInfo in_thread{"the progress thread", CallInfo::internal};
    const Call call(in_thread);
    try {
        while (!stopping_) loop.progress_in_background();
    } catch (const std::exception&) {
        abort_on_exception("make progress in the background");
    }
}

}  // namespace weir::p2p
