#include "mpiexec/pmi/singleton_parent.hpp"

#include <csignal>

#include "bootstrap/pmi/pmi_line.hpp"

namespace weir::mpiexec {

SingletonParent::SingletonParent(int socket, MessageHandler handler)
    : channel_(TrackedFd(socket), bootstrap::pmi_line_limit), handler_(std::move(handler)) {
    if (fcntl(socket, F_SETFD, FD_CLOEXEC) != 0) throw_errno("taking over the connection of -singleton");
}

void SingletonParent::reply(std::string_view line) {
    channel_.send(line);
    channel_.flush();
}

void SingletonParent::watch(Poller& poller) {
    if (exit_reported_) return;
    if (!channel_.is_open() || !is_alive()) {
        exit_reported_ = true;
        // The singleton's own exit has told the user everything, so the failure has no cause.
        handler_(to_message({exit_failure}));
        return;
    }
    // A fork of the singleton may hold the socket open, so the process is polled too.
    poller.wake_at(Clock::now() + std::chrono::seconds(1));
    channel_.watch(poller, [this](std::string_view line) { handle(line); });
}

void SingletonParent::handle(std::string_view line) {
    if (finalized_) return;
    handler_({.kind = ControlKind::request, .payload = std::string(line)});
    finalized_ = line == "cmd=finalize";
    if (finalized_) handler_({.kind = ControlKind::exited});
}

void SingletonParent::end(std::chrono::milliseconds sigkill_delay) const {
    constexpr int poll_interval_ms = 10;
    if (finalized_ || exit_reported_ || !is_alive() || kill(pid_, SIGTERM) != 0) return;
    for (const TimePoint deadline = Clock::now() + sigkill_delay; is_alive() && Clock::now() < deadline;) {
        poll(nullptr, 0, poll_interval_ms);
    }
    if (is_alive()) kill(pid_, SIGKILL);
}

}  // namespace weir::mpiexec
