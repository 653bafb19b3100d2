#include "mpiexec/channel.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "bootstrap/pmi_line.hpp"

namespace weir::mpiexec {

void Channel::send(std::string_view line) {
    if (is_open()) unsent_.append(line).push_back('\n');
}

void Channel::watch(Poller& poller, Listener listener) {
    if (!is_open()) return;
    flush();
    if (listener) poller.on_readable(socket_.number(), [this, listener = std::move(listener)] { receive(listener); });
    if (has_unsent()) poller.on_writable(socket_.number(), [this] { flush(); });
}

void Channel::flush() {
    if (!has_unsent()) return;
    const ssize_t sent = ::send(socket_.number(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
        unsent_.erase(0, sent);
    } else if (errno != EAGAIN && errno != EINTR) {
        unsent_.clear();  // The other end has gone, but its last lines are still to be read.
    }
}

bool Channel::receive(const Listener& listener) {
    if (!is_open()) return false;
    char bytes[4 * bootstrap::pmi_line_limit];
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))];
    iovec part{bytes, sizeof bytes};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    const ssize_t count = recvmsg(socket_.number(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count <= 0) {
        if (count == 0 || (errno != EAGAIN && errno != EINTR)) close();
        return false;
    }
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_CREDENTIALS) {
        ucred writer{};
        std::memcpy(&writer, CMSG_DATA(header), sizeof writer);
        last_writer_ = writer.pid;
    }

    std::string_view rest = unfinished_line_.append(bytes, count);
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
        listener(rest.substr(0, end));
    }
    // No protocol here has a line this long. The listener will refuse it, which is better than waiting for its end.
    if (rest.size() > sizeof bytes) listener(std::exchange(rest, {}));
    unfinished_line_.erase(0, unfinished_line_.size() - rest.size());
    return true;
}

}  // namespace weir::mpiexec
