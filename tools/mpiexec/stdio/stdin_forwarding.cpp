#include "mpiexec/stdio/stdin_forwarding.hpp"

#include <cerrno>

#include "base/os/os.hpp"
#include "mpiexec/process/child_pipes.hpp"

namespace weir::mpiexec {

void StdinSender::watch(Poller& poller) {
    if (ended_ || credit_ <= 0) return;
    // Reading the terminal from the background would stop mpiexec.
    if (const pid_t foreground = tcgetpgrp(STDIN_FILENO); foreground > 0 && foreground != getpgrp()) {
        poller.wake_at(Clock::now() + std::chrono::milliseconds(200));
    } else {
        poller.on_readable(STDIN_FILENO, [this] { read_some(); });
    }
}

void StdinSender::read_some() {
    char bytes[16 << 10];
    const ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count < 0 && os::is_retryable(errno)) return;
    ended_ = count <= 0;
    const std::string piece(bytes, ended_ ? 0 : count);
    credit_ -= static_cast<int>(piece.size());
    down_({.kind = ControlKind::input, .host = host_, .payload = piece});
}

StdinReceiver::StdinReceiver(MessageHandler up) : up_(std::move(up)) {
    TrackedFd reader;
    open_pipe(reader, pipe_, pipe_);
    if (dup2(reader.number(), STDIN_FILENO) < 0) throw_errno("dup2");
}

void StdinReceiver::add(const std::string& bytes) {
    buffer_ += bytes;
    ended_ = bytes.empty();
}

void StdinReceiver::watch(Poller& poller) {
    if (!buffer_.empty()) {
        poller.on_writable(pipe_.number(), [this] { write_some(); });
    } else if (ended_) {
        pipe_.close();
    }
}

void StdinReceiver::write_some() {
    const ssize_t count = write(pipe_.number(), buffer_.data(), buffer_.size());
    if (count < 0 && !os::is_retryable(errno)) throw_errno("writing to rank 0");
    if (count <= 0) return;
    buffer_.erase(0, count);
    up_({.kind = ControlKind::input_credit, .number = static_cast<int>(count)});
}

}  // namespace weir::mpiexec
