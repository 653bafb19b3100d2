#pragma once

#include "base/memory/intrusive_list.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/os/os.hpp"
#include "transport/network.hpp"
#include "transport/tcp/stream/frame_reader.hpp"
#include "transport/tcp/stream/output_buffer.hpp"

namespace weir::transport::tcp {

struct TcpPeer;

/// One socket to another process.
///
/// Either side may close it: each says `fin`, and shuts the socket down once it has read the other's. So the end of
/// the stream shows that the other side has read everything, and that a new connection cannot overtake this one.
struct Connection {
    enum class Stage : std::uint8_t {
        awaits_hello,
        awaits_ack,
        /// It is not read until the connection that the other side dialled at the same time has ended.
        held,
        open,
        closed,
    };

    /// The attempts to reach the other side, until one is welcomed.
    struct ConnectState {
        ContactAddress contact;
        Secret secret;
        std::uint64_t mac = 0;
        std::size_t attempts = 0;
        /// Why the first round of them failed.
        std::string failures;
    };

    Connection(Budget& budget, Stage first_stage) : stage(first_stage), output(budget) {}

    FileDescriptor socket;
    Stage stage;
    /// Null until a stranger has proved who it is.
    TcpPeer* peer = nullptr;
    bool initiated = false;
    std::unique_ptr<ConnectState> connecting;
    /// Of its Hello, or while it is held, of the connection that it waits for.
    std::uint64_t serial = 0;
    std::uint64_t held_for = 0;
    /// When a stranger or an attempt to connect is given up.
    os::Nanoseconds deadline = 0;
    std::array<std::byte, sizeof(Hello)> handshake{};
    std::size_t handshake_bytes = 0;

    OutputBuffer output;
    FrameReader reader;
    /// Null if it reads into the shared buffer.
    std::optional<BudgetedBuffer> own_buffer;
    bool awaits_room = false;
    /// The errno of a failed write, which the kernel tells only once.
    int error = 0;
    bool sent_fin = false;
    bool received_fin = false;
    bool shut_down = false;
    /// What epoll watches it for.
    std::uint32_t events = 0;
    os::Nanoseconds last_used = 0;

    /// Short frames in close succession, with no poll between them.
    int burst = 0;
    std::uint64_t polls_at_write = 0;

    ListLinks<Connection> in_unverified;
    ListLinks<Connection> in_peer;
    ListLinks<Connection> in_coalescing;
};

/// All that is known of another process. It has one connection, but for a moment two, or none.
struct TcpPeer {
    ProcessId process;
    std::string host;
    std::uint64_t initial_credit = 0;
    /// Fetched for its greeting, and kept for the first connection.
    std::optional<ContactAddress> contact;

    IntrusiveList<Connection, &Connection::in_peer> connections;
    Connection* writer = nullptr;
    /// The serials of this side's newest connection, of the other's, and of the other's newest whose `fin` was read.
    std::uint64_t initiated_serial = 0;
    std::uint64_t accepted_serial = 0;
    std::uint64_t finished_serial = 0;
    bool established = false;
    bool sent_exit = false;
    /// Why it cannot be reached any more.
    std::optional<std::string> loss;
    ListLinks<TcpPeer> in_lost_list;
};

}  // namespace weir::transport::tcp
