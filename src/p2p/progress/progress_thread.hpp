#pragma once

#include <thread>

#include "p2p/progress/progress_loop.hpp"

namespace weir::p2p {

/// The thread of WEIR_ASYNC_PROGRESS, which runs the wait loop while the program is outside MPI. It is made and
/// destroyed inside a call.
class ProgressThread {
public:
    ProgressThread(ProgressLoop& loop, transport::Router& router);
    ProgressThread(const ProgressThread&) = delete;
    ProgressThread& operator=(const ProgressThread&) = delete;
    ~ProgressThread();

private:
    void run(ProgressLoop& loop) const;

    transport::Router& router_;
    bool stopping_ = false;
    std::thread thread_;
};

}  // namespace weir::p2p
