#include "comm/dynamic/port_handshake.hpp"

#include <algorithm>

#include "comm/create/object_buffer.hpp"
#include "comm/world.hpp"
#include "p2p/process.hpp"

namespace weir::comm {
namespace {

/// Where clients of any job write to. No direct envelope is in the lane of point-to-point messages.
constexpr p2p::Envelope server_envelope{0, 0, 0};
constexpr std::size_t max_clients = 16384;

class Deadline {
public:
    explicit Deadline(Timeout seconds) : end_(seconds ? os::now() + *seconds * os::second : INT64_MAX) {}
    [[nodiscard]] bool passed() const { return os::now() >= end_; }

private:
    os::Nanoseconds end_;
};

bool is_lost(ProcessId process) { return p2p::engine().loss_of(process).has_value(); }

}  // namespace

std::uint64_t PortHandshake::open() {
    if (!receive_) {
        receive_.emplace(
            p2p::ReceiveArgs{{nullptr, with_wildcards(server_envelope, p2p::wild_source)}, bytes_of(received_)});
        receive_->listener = this;
        receive_->start();
    }
    return *ports_.insert(os::random_word()).first;
}

void PortHandshake::close(std::uint64_t port) {
    ports_.erase(port);
    clients_.remove_if([&](const Client& client) {
        if (client.port != port || client.state != Client::State::waiting) return false;
        send_reply(client, Message::Kind::closed);
        return true;
    });
    p2p::engine().notify();
}

void PortHandshake::run() noexcept {
    try {
        const Message message = received_;
        const bool whole = !receive_->cancelled && receive_->message_bytes == sizeof message;
        receive_->start();
        if (whole && message.version == Message::current_version) handle(message);
    } catch (const std::exception&) {
        // The note is garbled, or there is no memory to keep it. Its sender times out, and the job goes on.
    }
}

void PortHandshake::handle(const Message& message) {
    if (message.kind == Message::Kind::request) {
        const Client client{message.address.add_as_peer(), message.port, message.reply_context};
        if (!is_open(message.port)) return send_reply(client, Message::Kind::closed);
        if (clients_.size() >= max_clients) return send_reply(client, Message::Kind::busy);
        return clients_.push_back(client);
    }
    const auto client = find_client(message.reply_context);
    if (client == clients_.end()) return;
    if (message.kind == Message::Kind::confirm && client->state == Client::State::offered) {
        client->state = Client::State::confirmed;
    } else {
        clients_.erase(client);
    }
}

LeaderLink PortHandshake::accept(std::uint64_t port, Timeout seconds) {
    const p2p::ExternalDependency waits_on_other_jobs;
    const Deadline deadline(seconds);
    const auto first_waiting = [&] {
        return std::find_if(clients_.begin(), clients_.end(), [&](const Client& client) {
            return client.port == port && client.state == Client::State::waiting;
        });
    };
    for (;;) {
        p2p::engine().poll(p2p::nothing_awaited);
        p2p::engine().wait_until(
            [&] { return first_waiting() != clients_.end() || !is_open(port) || deadline.passed(); },
            p2p::nothing_awaited);
        if (!is_open(port)) fail(ErrorClass::port, "another thread has closed the port");
        const auto first = first_waiting();
        if (first == clients_.end()) fail(ErrorClass::port, "no client connected within {} s", seconds.value_or(0));
        first->state = Client::State::offered;
        if (const Client client = *first; offer_and_wait(client)) {
            return LeaderLink::via_context(client.process, client.reply_context, true);
        }
    }
}

/// Invites a visitor, and forgets it once it has answered or is gone.
bool PortHandshake::offer_and_wait(Client client) {
    const auto undecided = [&] {
        const auto found = find_client(client.reply_context);
        return found != clients_.end() && found->state == Client::State::offered;
    };
    send_reply(client, Message::Kind::offer);
    p2p::engine().wait_until([&] { return !undecided() || is_lost(client.process); }, p2p::nothing_awaited);
    const auto found = find_client(client.reply_context);
    if (found == clients_.end()) return false;
    const bool confirmed = found->state == Client::State::confirmed && !is_lost(client.process);
    clients_.erase(found);
    return confirmed;
}

LeaderLink PortHandshake::connect(ProcessId server, std::uint64_t port, Timeout seconds) {
    const p2p::ExternalDependency waits_on_other_jobs;
    const Deadline deadline(seconds);
    const p2p::Context reply_context = allocate_context();
    Message reply;
    p2p::ReceiveRequest replied({{&p2p::engine().peer(server), {reply_context, 0, 0}}, bytes_of(reply)});
    replied.start();
    send_message(server, server_envelope,
                 {.port = port, .reply_context = reply_context, .address = PackedAddress::own()});
    p2p::engine().wait_until([&] { return replied.done() || is_lost(server) || deadline.passed(); },
                             [&](FunctionRef<void(p2p::Request&)> visit) { visit(replied); });

    const std::optional<std::string> loss = p2p::engine().loss_of(server);
    if (loss && (!replied.done() || replied.cancelled || reply.kind == Message::Kind::offer)) {
        throw Error(ErrorClass::port, text("the process that opened the port cannot be reached: {}", *loss),
                    "check that the server still runs, and that the name is of this run of it");
    }
    if (!replied.done()) {
        send_message(server, server_envelope, {.kind = Message::Kind::withdraw, .reply_context = reply_context});
        throw Error(ErrorClass::port, text("the server did not accept within {} s", seconds.value_or(0)),
                    "to wait longer, set the info key \"timeout\" or WEIR_CONNECT_TIMEOUT");
    }
    if (reply.kind == Message::Kind::busy) fail(ErrorClass::port, "{} clients wait at the server already", max_clients);
    if (reply.kind != Message::Kind::offer) fail(ErrorClass::port, "the server has closed the port");
    send_message(server, server_envelope, {.kind = Message::Kind::confirm, .reply_context = reply_context});
    return LeaderLink::via_context(server, reply_context, false);
}

void PortHandshake::send_message(ProcessId to, const p2p::Envelope& envelope, const Message& message) {
    sends_.remove_if([](const PendingSend& pending) { return pending.send.done() || is_lost(pending.to); });
    PendingSend& pending = sends_.emplace_back();
    pending.to = to;
    pending.message = message;
    pending.send.prepare({&p2p::engine().peer(to), envelope, bytes_of(pending.message)});
    pending.send.start();
}

void PortHandshake::send_reply(const Client& client, Message::Kind kind) {
    if (!is_lost(client.process)) send_message(client.process, {client.reply_context, 0, 0}, {.kind = kind});
}

std::list<PortHandshake::Client>::iterator PortHandshake::find_client(p2p::Context reply_context) {
    return std::find_if(clients_.begin(), clients_.end(),
                        [&](const Client& client) { return client.reply_context == reply_context; });
}

}  // namespace weir::comm
