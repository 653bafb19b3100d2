#pragma once

#include <csignal>
#include <thread>

#include "p2p/progress/progress_loop.hpp"

namespace weir::p2p {

/// The thread of WEIR_ASYNC_PROGRESS, which runs the progress loop while the program is outside MPI. The object must be
/// made and destroyed inside a Call.
class ProgressThread {
public:
    /// Ends the job for the exception that is being handled.
    using Abort = void (*)(std::string_view action) noexcept;

    ProgressThread(ProgressLoop& loop, transport::Router& router, Abort abort_job) : router_(router) {
        Call::enable_locking();
        // Signals must go to the program's own threads, so the new thread starts with all signals blocked.
        struct SignalMask {
            SignalMask() {
                sigset_t all;
                sigfillset(&all);
                pthread_sigmask(SIG_SETMASK, &all, &before);  // Fails only for an unknown first argument.
            }
            ~SignalMask() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
            sigset_t before{};
        } const all_blocked;
        try {
            thread_ = std::thread([this, &loop, abort_job] { run(loop, abort_job); });
        } catch (const std::system_error& error) {
            throw Error(ErrorClass::other, text("cannot start the thread of WEIR_ASYNC_PROGRESS: {}", error.what()),
                        "raise ulimit -u and ulimit -v, or unset WEIR_ASYNC_PROGRESS");
        }
        ++os::internal_threads;
    }
    ProgressThread(const ProgressThread&) = delete;
    ProgressThread& operator=(const ProgressThread&) = delete;
    ~ProgressThread() {
        stopping_ = true;
        router_.wake();
        const Call::Pause pause;
        thread_.join();
        --os::internal_threads;
    }

private:
    void run(ProgressLoop& loop, Abort abort_job) const {
        static constexpr CallInfo in_thread{"the progress thread", CallInfo::internal};
        const Call call(in_thread);
        try {
            while (!stopping_) loop.progress_in_background();
        } catch (const std::exception&) {
            abort_job("make progress in the background");
        }
    }

    transport::Router& router_;
    bool stopping_ = false;
    std::thread thread_;
};

}  // namespace weir::p2p
