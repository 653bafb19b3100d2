#pragma once

// The handshake by which a client finds a server:
//     client: knock      server: invite, or closed, or busy      client: confirm
// A client that gives up says withdraw in place of confirm, so both ends always agree on whether they have met.

#include <list>
#include <optional>
#include <set>

#include "comm/create/intercomm_create.hpp"
#include "comm/dynamic/packed_address.hpp"
#include "comm/standing_receive.hpp"

namespace weir::comm {

/// Nothing stands for no limit.
using Timeout = std::optional<int>;

struct PortMessage {
    enum class Kind : std::uint32_t { request, confirm, withdraw, offer, closed, busy };
    static constexpr std::uint32_t current_version = 1;

    std::uint32_t version = current_version;
    Kind kind = Kind::request;
    std::uint64_t port = 0;
    /// A context of the client's. It names the visit, and the server answers on it.
    p2p::Context reply_context = 0;
    PackedAddress address;
};

/// This process's side of all such handshakes. Once it has opened a port, it answers from within any MPI call.
class PortHandshake final : public StandingReceive<PortHandshake, PortMessage> {
public:
    explicit PortHandshake(p2p::Engine& engine);

    /// Gives the port's number, which cannot be guessed.
    [[nodiscard]] std::uint64_t open();
    [[nodiscard]] bool is_open(std::uint64_t port) const { return ports_.contains(port); }
    /// Sends away the clients that wait there.
    void close(std::uint64_t port);

    /// Waits for the first client of a port.
    [[nodiscard]] LeaderLink accept(std::uint64_t port, Timeout seconds);
    /// Waits to be admitted to a port of `server`.
    [[nodiscard]] LeaderLink connect(ProcessId server, std::uint64_t port, Timeout seconds);

private:
    friend StandingReceive;

    /// A note on its way. Nobody waits for it, as its addressee may be computing.
    struct PendingSend {
        ProcessId to;
        PortMessage message;
        p2p::SendRequest send;
    };

    struct Client {
        enum class State : std::uint8_t { waiting, offered, confirmed };

        ProcessId process;
        std::uint64_t port;
        p2p::Context reply_context;
        State state = State::waiting;
    };

    /// The loss of a client in the middle of its message cancels the receive, and other clients must still be served.
    void on_done(p2p::Request& request) noexcept override {
        receive_.cancelled ? schedule() : StandingReceive::on_done(request);
    }
    void serve();
    static bool ready() { return true; }
    /// The message is garbled, or there is no memory to keep it. Its sender times out, and the job goes on.
    static void on_failure() {}

    [[nodiscard]] bool is_lost(ProcessId process) const { return engine_.loss_of(process).has_value(); }
    [[nodiscard]] bool offer_and_wait(Client client);
    void send_message(ProcessId to, const p2p::Envelope& envelope, const PortMessage& message);
    void send_reply(const Client& client, PortMessage::Kind kind);
    [[nodiscard]] std::list<Client>::iterator find_client(p2p::Context reply_context);

    std::set<std::uint64_t> ports_;
    /// In the order in which they came.
    std::list<Client> clients_;
    std::list<PendingSend> sends_;
};

}  // namespace weir::comm
