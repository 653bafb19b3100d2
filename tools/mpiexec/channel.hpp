#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "mpiexec/descriptor.hpp"
#include "mpiexec/poller.hpp"

namespace weir::mpiexec {

/// Lines to and from a socket. It never blocks, so two ends that send at once cannot hold each other up.
class Channel {
public:
    using Listener = std::function<void(std::string_view line)>;

    Channel() = default;
    explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

    /// False once the other end has gone and its last line has been heard.
    [[nodiscard]] bool is_open() const { return socket_.is_open(); }
    [[nodiscard]] bool has_unsent() const { return is_open() && !unsent_.empty(); }
    /// The process that wrote last, if the socket has SO_PASSCRED; otherwise 0.
    [[nodiscard]] pid_t last_writer() const { return last_writer_; }

    /// The line leaves at the next `watch`, together with any others.
    void send(std::string_view line);
    /// Without a listener, nothing is read in this turn.
    void watch(Poller& poller, Listener listener);
    /// Hears what has arrived, up to a buffer's worth. Returns whether there was anything.
    bool receive(const Listener& listener);
    void flush();
    void close() { socket_.close(); }

private:
    Descriptor socket_;
    std::string unsent_;
    std::string unfinished_line_;
    pid_t last_writer_ = 0;
};

}  // namespace weir::mpiexec
