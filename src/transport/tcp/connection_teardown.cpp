// The part of TcpTransport that ends connections: on an orderly exit, to free file descriptors, or after a fault.

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <tuple>

#include "base/core/error.hpp"
#include "transport/tcp/tcp_transport.hpp"

namespace weir::transport::tcp {
namespace {

constexpr os::Nanoseconds deadline_check_interval = 50 * os::millisecond;

/// Detects a dead host while data is unacknowledged, when the kernel sends no keepalive probes. TCP_USER_TIMEOUT would
/// do that, but it also ends a connection whose receiver merely computes while its TCP window is full.
bool is_unresponsive(const FileDescriptor& socket, int seconds) {
    tcp_info state{};
    socklen_t size = sizeof state;
    if (getsockopt(socket.number(), IPPROTO_TCP, TCP_INFO, &state, &size) != 0) fail_system("getsockopt(TCP_INFO)");
    const bool unanswered = state.tcpi_retransmits > 1 || state.tcpi_probes > 2;
    return unanswered &&
           std::min(state.tcpi_last_ack_recv, state.tcpi_last_data_recv) / 1000 >= static_cast<unsigned>(seconds);
}

}  // namespace

void TcpTransport::send_fin(Connection& connection, std::uint32_t flags) {
    if (!std::exchange(connection.sent_fin, true)) {
        std::ignore = connection.output.reserve(0);
        connection.output.commit({}, FramePrefix::fin | flags);
    }
    send(connection);
}

void TcpTransport::on_fin(Connection& connection, std::uint32_t flags) {
    TcpPeer& peer = *connection.peer;
    peer.sent_exit = (flags & FramePrefix::process_exit) != 0;
    if (peer.sent_exit) return mark_lost(peer, text("its process on {} has ended", peer.host));
    connection.received_fin = true;
    send_fin(connection);
    if (!connection.initiated) peer.finished_serial = std::max(peer.finished_serial, connection.serial);
    for (Connection* each = peer.connections.front(); each != nullptr; each = peer.connections.after(*each)) {
        if (each->stage != Stage::held || each->held_for > peer.finished_serial) continue;
        each->stage = Stage::open;
        watch(*each);
    }
}

void TcpTransport::on_end(Connection& connection, int error) {
    if (connection.error != 0) error = connection.error;
    const bool unresponsive = error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH;
    // No retry for a host that accepted the connection and then fell silent: the link timeout has passed already.
    if (connection.stage == Stage::awaits_ack && !(unresponsive && connection.output.sent_any())) {
        return try_next_address(connection, error != 0 ? error : ECONNRESET);
    }
    if (connection.peer == nullptr || connection.received_fin) return close(connection);
    TcpPeer& peer = *connection.peer;
    if (unresponsive) {
        return mark_lost(peer, text("{} has not answered for {} s (WEIR_LINK_TIMEOUT): it is down, or its link is cut",
                                    peer.host, config_.settings.link_timeout));
    }
    if (error == EPROTO) return mark_lost(peer, text("a garbled frame came from {}", peer.host));
    mark_lost(peer, text("its process on {} ended without MPI_Finalize ({})", peer.host,
                         error == 0 ? "the connection was closed" : std::strerror(error)));
}

void TcpTransport::close(Connection& connection) {
    close_socket(connection);
    if (TcpPeer* peer = connection.peer) {
        peer->connections.remove(connection);
        if (peer->writer == &connection) peer->writer = nullptr;
    } else {
        unverified_.remove(connection);
    }
    connection.own_buffer.reset();
    if (latest_ == &connection) {
        latest_ = nullptr;
        poll_latest_ = false;
    }
    connection.stage = Stage::closed;
    ++closed_;
    out_of_descriptors_ = false;
    set_accepting(true);
}

void TcpTransport::close_socket(Connection& connection) {
    // A child of the program may hold a copy of the file descriptor, and then closing would leave it in epoll.
    watch(connection.socket.number(), &connection, std::exchange(connection.events, 0), 0);
    if (coalescing_.contains(connection)) coalescing_.remove(connection);
    if (unacknowledged_ == &connection) unacknowledged_ = nullptr;
    connection.socket.close();
    connection.handshake_bytes = 0;
    connection.awaits_room = false;
    connection.error = 0;
}

/// Closing needs a FIN from the peer, which may be computing. So each call starts to close several, in LRU order.
void TcpTransport::close_idle_connections() {
    std::vector<Connection*> idle;
    for (Connection& each : connections_) {
        if (each.stage == Stage::open && !each.sent_fin && each.output.unsent() == 0) idle.push_back(&each);
    }
    const auto open = std::ssize(idle);
    const Count surplus = std::min(open, std::max<Count>(1, open - limit_.low_water()));
    std::partial_sort(idle.begin(), idle.begin() + surplus, idle.end(),
                      [](const Connection* one, const Connection* other) { return one->last_used < other->last_used; });
    for (Connection* each : std::span(idle).first(surplus)) send_fin(*each);
}

void TcpTransport::mark_lost(TcpPeer& peer, std::string cause) {
    peer.loss = std::move(cause);
    while (Connection* connection = peer.connections.front()) close(*connection);
    if (!lost_.contains(peer)) lost_.push_back(peer);
}

const TcpPeer* TcpTransport::find_peer(ProcessId process) const {
    const auto known = peers_.find(process);
    return known != peers_.end() ? &known->second : nullptr;
}

void TcpTransport::check_deadlines() {
    next_deadline_check_ = now_ + deadline_check_interval;
    while (!unverified_.empty() && unverified_.front()->deadline < now_) {
        Connection& unverified = *unverified_.front();
        read_handshake(unverified);
        if (unverified.stage == Stage::awaits_hello) close(unverified);
    }
    for (Connection& each : connections_) {
        if (each.stage != Stage::awaits_ack || each.output.sent_any() || each.deadline > now_) continue;
        each.awaits_room = false;
        if (!send(each) && !each.output.sent_any()) try_next_address(each, each.error != 0 ? each.error : ETIMEDOUT);
    }
    if (out_of_descriptors_) {
        out_of_descriptors_ = false;
        set_accepting(true);
    }
    if (now_ >= next_liveness_check_) check_liveness();
}

void TcpTransport::check_liveness() {
    const int timeout = config_.settings.link_timeout;
    next_liveness_check_ = now_ + timeout * os::second / 8;
    for (Connection& each : connections_) {
        const bool is_connecting = each.stage == Stage::awaits_ack && !each.output.sent_any();
        if (each.stage != Stage::closed && each.peer != nullptr && !is_connecting &&
            is_unresponsive(each.socket, timeout)) {
            on_end(each, ETIMEDOUT);
        }
    }
}

void TcpTransport::send_exit() {
    for (auto& [process, peer] : peers_) {
        // The exit flag goes on the connection that carried the last frames, so that it arrives after them.
        Connection* last = peer.writer != nullptr ? peer.writer : peer.connections.back();
        if (last != nullptr) send_fin(*last, FramePrefix::process_exit);
        for (Connection* each = peer.connections.front(); each != nullptr; each = peer.connections.after(*each)) {
            send_fin(*each);
        }
    }
    stop_coalescing();
}

bool TcpTransport::all_delivered() const {
    return std::all_of(connections_.begin(), connections_.end(), [](const Connection& each) {
        int unacknowledged = 0;
        if (each.stage == Stage::closed || ioctl(each.socket.number(), SIOCOUTQ, &unacknowledged) != 0) return true;
        return unacknowledged == 0 && each.output.unsent() == 0;
    });
}

}  // namespace weir::transport::tcp
