#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <vector>

namespace weir::mpiexec {

using Clock = std::chrono::steady_clock;
using Moment = Clock::time_point;
constexpr Moment never = Moment::max();

/// One turn of an event loop: everyone says what they wait for, and `wait` serves whatever is ready.
/// No process has more than a few hundred children, so listing them afresh is cheap.
class Poller {
public:
    void on_readable(int descriptor, std::function<void()> serve) { add(descriptor, POLLIN, std::move(serve)); }
    void on_writable(int descriptor, std::function<void()> serve) { add(descriptor, POLLOUT, std::move(serve)); }
    void wake_at(Moment moment) { deadline_ = std::min(deadline_, moment); }

    void wait();

private:
    void add(int descriptor, short events, std::function<void()> serve);

    std::vector<pollfd> watched_;
    /// For each of `watched_`: what to do when it is readable, and when it is writable.
    std::vector<std::pair<std::function<void()>, std::function<void()>>> servers_;
    Moment deadline_ = never;
};

}  // namespace weir::mpiexec
