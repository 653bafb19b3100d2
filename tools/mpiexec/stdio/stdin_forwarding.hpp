#pragma once

#include <string>

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/util/poller.hpp"
#include "mpiexec/util/tracked_fd.hpp"

/// Forwards mpiexec's standard input to a rank 0 on another host. Credit bounds the bytes in flight.
namespace weir::mpiexec {

/// The supervisor's end.
class StdinSender {
public:
    StdinSender(int host, MessageHandler down) : host_(host), down_(std::move(down)) {}

    void watch(Poller& poller);
    void add_credit(int bytes) { credit_ += bytes; }

private:
    void read_some();

    int host_;
    MessageHandler down_;
    int credit_ = 256 << 10;
    bool ended_ = false;
};

/// The relay's end.
class StdinReceiver {
public:
    /// Makes a pipe this process's standard input, which rank 0 inherits.
    explicit StdinReceiver(MessageHandler up);

    void add(const std::string& bytes);
    void watch(Poller& poller);

private:
    void write_some();

    MessageHandler up_;
    TrackedFd pipe_;
    std::string buffer_;
    bool ended_ = false;
};

}  // namespace weir::mpiexec
