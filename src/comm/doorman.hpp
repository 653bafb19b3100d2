#pragma once

// The handshake by which a client finds a server:
//     client: knock      server: invite, or closed, or busy      client: confirm
// A client that gives up says withdraw in place of confirm, so both ends always agree on whether they have met.

#include <list>
#include <optional>
#include <set>

#include "base/os.hpp"
#include "comm/cards.hpp"
#include "comm/meeting.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {

/// Nothing stands for no limit.
using Timeout = std::optional<int>;

/// This process's side of all such handshakes. Once it has opened a port, it answers from within any MPI call.
class Doorman final : p2p::Task, p2p::Listener {
public:
    Doorman() = default;
    Doorman(const Doorman&) = delete;
    Doorman& operator=(const Doorman&) = delete;
    ~Doorman() { p2p::engine().unschedule(*this); }

    /// Gives the port's number, which cannot be guessed.
    [[nodiscard]] std::uint64_t open();
    [[nodiscard]] bool is_open(std::uint64_t port) const { return ports_.contains(port); }
    /// Sends away the clients that wait there.
    void close(std::uint64_t port);

    /// Waits for the first client of a port.
    [[nodiscard]] Link admit(std::uint64_t port, Timeout seconds);
    /// Waits to be admitted to a port of `server`.
    [[nodiscard]] Link visit(ProcessId server, std::uint64_t port, Timeout seconds);

private:
    struct Note {
        enum class Kind : std::uint32_t { knock, confirm, withdraw, invite, closed, busy };
        static constexpr std::uint32_t current_version = 1;

        std::uint32_t version = current_version;
        Kind kind = Kind::knock;
        std::uint64_t port = 0;
        /// A context of the client's. It names the visit, and the server answers on it.
        p2p::Context ticket = 0;
        Card client;
    };

    /// A note on its way. Nobody waits for it, as its addressee may be computing.
    struct Letter {
        ProcessId to;
        Note note;
        p2p::SendRequest send;
    };

    struct Visitor {
        enum class State : std::uint8_t { waiting, invited, confirmed };

        ProcessId process;
        std::uint64_t port;
        p2p::Context ticket;
        State state = State::waiting;
    };

    void on_done(p2p::Request& /*request*/) noexcept override { p2p::engine().schedule(*this); }
    void run() noexcept override;
    void take(const Note& note);
    [[nodiscard]] bool confirms(Visitor visitor);

    void post(ProcessId to, const p2p::Envelope& envelope, const Note& note);
    void answer(const Visitor& visitor, Note::Kind kind);
    [[nodiscard]] std::list<Visitor>::iterator holder_of(p2p::Context ticket);

    std::set<std::uint64_t> ports_;
    /// In the order in which they came.
    std::list<Visitor> visitors_;
    std::list<Letter> letters_;
    Note arrived_;
    std::optional<p2p::ReceiveRequest> bell_;
};

}  // namespace weir::comm
