#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <vector>

namespace weir::mpiexec {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
constexpr TimePoint never = TimePoint::max();

/// One iteration of an event loop: each component registers what it waits for, and `wait` calls the ready handlers.
/// No process has more than a few hundred children, so listing the descriptors afresh is cheap.
class Poller {
public:
    void on_readable(int descriptor, std::function<void()> handler) { add(descriptor, POLLIN, std::move(handler)); }
    void on_writable(int descriptor, std::function<void()> handler) { add(descriptor, POLLOUT, std::move(handler)); }
    void wake_at(TimePoint time) { deadline_ = std::min(deadline_, time); }

    void wait();

private:
    void add(int descriptor, short events, std::function<void()> handler);

    std::vector<pollfd> watched_;
    /// For each of `watched_`: the read handler and the write handler.
    std::vector<std::pair<std::function<void()>, std::function<void()>>> handlers_;
    TimePoint deadline_ = never;
};

}  // namespace weir::mpiexec
