#include "mpiexec/util/poller.hpp"

#include <algorithm>
#include <cerrno>
#include <climits>

#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {

void Poller::add(int descriptor, short events, std::function<void()> handler) {
    // poll refuses a list longer than ulimit -n, so both directions of a descriptor share an entry.
    if (watched_.empty() || watched_.back().fd != descriptor) {
        watched_.push_back({.fd = descriptor});
        handlers_.emplace_back();
    }
    watched_.back().events |= events;
    (events == POLLIN ? handlers_.back().first : handlers_.back().second) = std::move(handler);
}

void Poller::wait() {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now()).count();
    if (poll(watched_.data(), watched_.size(), static_cast<int>(std::clamp<decltype(+left)>(left, 0, INT_MAX))) < 0) {
        if (errno == EINTR) return;
        throw_errno("poll");
    }
    for (std::size_t index = 0; index < watched_.size(); ++index) {
        // Both handlers learn of a hang-up or an error from the system call that they then make.
        const auto& [read, write] = handlers_[index];
        if (read && (watched_[index].revents & ~POLLOUT) != 0) read();
        if (write && (watched_[index].revents & ~POLLIN) != 0) write();
    }
}

}  // namespace weir::mpiexec
