#include "comm/doorman.hpp"

#include <algorithm>

#include "comm/plain_data.hpp"
#include "comm/world.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {
namespace {

/// Where clients of any job write to. No direct envelope is in the lane of point-to-point messages.
constexpr p2p::Envelope door{0, 0, 0};
constexpr std::size_t most_visitors = 16384;

class Deadline {
public:
    explicit Deadline(Timeout seconds) : end_(seconds ? os::now() + *seconds * os::second : INT64_MAX) {}
    [[nodiscard]] bool passed() const { return os::now() >= end_; }

private:
    os::Nanoseconds end_;
};

bool is_lost(ProcessId process) { return p2p::engine().loss_of(process).has_value(); }

}  // namespace

std::uint64_t Doorman::open() {
    if (!bell_) {
        bell_.emplace(p2p::Incoming{{nullptr, with_wildcards(door, p2p::open_source)}, bytes_of(arrived_)});
        bell_->listener = this;
        bell_->start();
    }
    return *ports_.insert(os::random_word()).first;
}

void Doorman::close(std::uint64_t port) {
    ports_.erase(port);
    visitors_.remove_if([&](const Visitor& visitor) {
        if (visitor.port != port || visitor.state != Visitor::State::waiting) return false;
        answer(visitor, Note::Kind::closed);
        return true;
    });
    p2p::engine().notify();
}

void Doorman::run() noexcept {
    try {
        const Note note = arrived_;
        const bool whole = !bell_->cancelled && bell_->message_bytes == sizeof note;
        bell_->start();
        if (whole && note.version == Note::current_version) take(note);
    } catch (const std::exception&) {
        // The note is garbled, or there is no memory to keep it. Its sender times out, and the job goes on.
    }
}

void Doorman::take(const Note& note) {
    if (note.kind == Note::Kind::knock) {
        const Visitor visitor{note.client.introduce(), note.port, note.ticket};
        if (!is_open(note.port)) return answer(visitor, Note::Kind::closed);
        if (visitors_.size() >= most_visitors) return answer(visitor, Note::Kind::busy);
        return visitors_.push_back(visitor);
    }
    const auto visitor = holder_of(note.ticket);
    if (visitor == visitors_.end()) return;
    if (note.kind == Note::Kind::confirm && visitor->state == Visitor::State::invited) {
        visitor->state = Visitor::State::confirmed;
    } else {
        visitors_.erase(visitor);
    }
}

Link Doorman::admit(std::uint64_t port, Timeout seconds) {
    const p2p::Acquaintance with_outsiders;
    const Deadline deadline(seconds);
    const auto first_waiting = [&] {
        return std::find_if(visitors_.begin(), visitors_.end(), [&](const Visitor& visitor) {
            return visitor.port == port && visitor.state == Visitor::State::waiting;
        });
    };
    for (;;) {
        p2p::engine().poll(p2p::nothing_awaited);
        p2p::engine().wait_until(
            [&] { return first_waiting() != visitors_.end() || !is_open(port) || deadline.passed(); },
            p2p::nothing_awaited);
        if (!is_open(port)) fail(ErrorClass::port, "another thread has closed the port");
        const auto first = first_waiting();
        if (first == visitors_.end()) fail(ErrorClass::port, "no client connected within {} s", seconds.value_or(0));
        first->state = Visitor::State::invited;
        if (const Visitor visitor = *first; confirms(visitor)) {
            return Link::exclusive(visitor.process, visitor.ticket, true);
        }
    }
}

/// Invites a visitor, and forgets it once it has answered or is gone.
bool Doorman::confirms(Visitor visitor) {
    const auto undecided = [&] {
        const auto found = holder_of(visitor.ticket);
        return found != visitors_.end() && found->state == Visitor::State::invited;
    };
    answer(visitor, Note::Kind::invite);
    p2p::engine().wait_until([&] { return !undecided() || is_lost(visitor.process); }, p2p::nothing_awaited);
    const auto found = holder_of(visitor.ticket);
    if (found == visitors_.end()) return false;
    const bool confirmed = found->state == Visitor::State::confirmed && !is_lost(visitor.process);
    visitors_.erase(found);
    return confirmed;
}

Link Doorman::visit(ProcessId server, std::uint64_t port, Timeout seconds) {
    const p2p::Acquaintance with_outsiders;
    const Deadline deadline(seconds);
    const p2p::Context ticket = mint_context();
    Note reply;
    p2p::ReceiveRequest replied({{&p2p::engine().peer(server), {ticket, 0, 0}}, bytes_of(reply)});
    replied.start();
    post(server, door, {.port = port, .ticket = ticket, .client = Card::own()});
    p2p::engine().wait_until([&] { return replied.done() || is_lost(server) || deadline.passed(); },
                             [&](FunctionRef<void(p2p::Request&)> show) { show(replied); });

    const std::optional<std::string> loss = p2p::engine().loss_of(server);
    if (loss && (!replied.done() || replied.cancelled || reply.kind == Note::Kind::invite)) {
        throw Error(ErrorClass::port, text("the process that opened the port cannot be reached: {}", *loss),
                    "check that the server still runs, and that the name is of this run of it");
    }
    if (!replied.done()) {
        post(server, door, {.kind = Note::Kind::withdraw, .ticket = ticket});
        throw Error(ErrorClass::port, text("the server did not accept within {} s", seconds.value_or(0)),
                    "to wait longer, set the info key \"timeout\" or WEIR_CONNECT_TIMEOUT");
    }
    if (reply.kind == Note::Kind::busy) fail(ErrorClass::port, "{} clients wait at the server already", most_visitors);
    if (reply.kind != Note::Kind::invite) fail(ErrorClass::port, "the server has closed the port");
    post(server, door, {.kind = Note::Kind::confirm, .ticket = ticket});
    return Link::exclusive(server, ticket, false);
}

void Doorman::post(ProcessId to, const p2p::Envelope& envelope, const Note& note) {
    letters_.remove_if([](const Letter& letter) { return letter.send.done() || is_lost(letter.to); });
    Letter& letter = letters_.emplace_back();
    letter.to = to;
    letter.note = note;
    letter.send.prepare({&p2p::engine().peer(to), envelope, bytes_of(letter.note)});
    letter.send.start();
}

void Doorman::answer(const Visitor& visitor, Note::Kind kind) {
    if (!is_lost(visitor.process)) post(visitor.process, {visitor.ticket, 0, 0}, {.kind = kind});
}

std::list<Doorman::Visitor>::iterator Doorman::holder_of(p2p::Context ticket) {
    return std::find_if(visitors_.begin(), visitors_.end(),
                        [&](const Visitor& visitor) { return visitor.ticket == ticket; });
}

}  // namespace weir::comm
