#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <vector>

namespace weir::mpiexec {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
constexpr TimePoint never = TimePoint::max();

/// One turn of an event loop: everyone says what they wait for, and `wait` serves whatever is ready.
/// No process has more than a few hundred children, so listing them afresh is cheap.
class Poller {
public:
    void on_readable(int descriptor, std::function<void()> handler) { add(descriptor, POLLIN, std::move(handler)); }
    void on_writable(int descriptor, std::function<void()> handler) { add(descriptor, POLLOUT, std::move(handler)); }
    void wake_at(TimePoint time) { deadline_ = std::min(deadline_, time); }

    void wait();

private:
    void add(int descriptor, short events, std::function<void()> handler);

    std::vector<pollfd> watched_;
    /// For each of `watched_`: what to do when it is readable, and when it is writable.
    std::vector<std::pair<std::function<void()>, std::function<void()>>> handlers_;
    TimePoint deadline_ = never;
};

}  // namespace weir::mpiexec
