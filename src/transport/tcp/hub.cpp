// Frames in and out. hub_opening.cpp and hub_closing.cpp have the rest of a connection's life.

#include "transport/tcp/hub.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <cerrno>
#include <tuple>

#include "base/error.hpp"
#include "transport/deaf_handler.hpp"

namespace weir::transport::tcp {
namespace {

/// Frames this short share a system call with those that follow them.
constexpr Count gathered_bytes = 2 * kib;
constexpr Count packed_piece = 32 * kib;
/// Before the other side has answered: one small message always, and more while the budget has room.
constexpr Count least_before_welcome = 17 * kib;
constexpr Count most_before_welcome = 256 * kib;

constexpr os::Nanoseconds close_succession = 50 * os::microsecond;
constexpr os::Nanoseconds gathering_time = 25 * os::microsecond;
constexpr int frames_before_coalescing = 3;
/// How long the connection that had the last frames may have all the attention.
constexpr os::Nanoseconds between_looks = 3 * os::microsecond;

}  // namespace

class Hub::LinkChannel final : public Channel {
public:
    LinkChannel(Hub& hub, Link& link) : Channel(true), hub_(hub), link_(link) {}

    [[nodiscard]] std::byte* reserve(Count payload_bytes) override {
        writing_ = hub_.writer_with_room(link_);
        short_ = payload_bytes <= common_payload;
        if (writing_ != nullptr) return writing_->outbox.reserve(payload_bytes);
        if (!link_.loss) return nullptr;
        hub_.waste_.resize(packed_piece);
        return hub_.waste_.data();
    }

    void commit(Header header) override {
        if (writing_ != nullptr) writing_->outbox.commit(header, short_ ? hub_.note_short_frame(*writing_) : 0);
    }

    [[nodiscard]] Count piece_bytes() const override { return packed_piece; }

    [[nodiscard]] Count write_piece(Header header, std::span<const std::byte> rest, Count /*total*/) override {
        Connection* connection = hub_.writer_with_room(link_);
        if (connection == nullptr) return link_.loss ? static_cast<Count>(rest.size()) : 0;
        if (connection->outbox.unsent() == 0 && std::ssize(rest) > packed_piece)
            return lead_in(*connection, header, rest);
        const bool welcomed = connection->stage != Stage::awaits_welcome;
        rest = rest.first(std::min<std::size_t>(rest.size(), welcomed ? longest_piece : 2 * common_payload));
        connection->outbox.lend(header, rest);
        if (!welcomed) connection->outbox.let_go();
        connection->burst = 0;
        hub_.stop_coalescing();
        return static_cast<Count>(rest.size());
    }

    void let_go() override {
        if (link_.writer != nullptr) link_.writer->outbox.let_go();
    }

    [[nodiscard]] bool has_room(Count /*bytes*/) override {
        return link_.writer != nullptr && link_.writer->stage == Stage::open && !link_.writer->awaits_room;
    }

    [[nodiscard]] bool is_socket() const override { return true; }
    [[nodiscard]] std::uint64_t greeting() const override { return link_.greeting; }

private:
    /// The kernel tends to start a send at the top of a page. Behind a lone prefix, a large block of malloc would then
    /// be copied to 8 bytes further into its page, which some processors do 20 times slower. A second prefix widens
    /// that.
    static Count lead_in(Connection& connection, Header header, std::span<const std::byte> rest) {
        copy_bytes(rest.first(cache_line), connection.outbox.reserve(cache_line));
        connection.outbox.commit(header, 0);
        return cache_line;
    }

    bool send_off() override {
        bool all = true;
        for (Connection* each = link_.connections.front(); each != nullptr; each = link_.connections.after(*each)) {
            all = hub_.send(*each) && all;
        }
        return all;
    }

    Hub& hub_;
    Link& link_;
    Connection* writing_ = nullptr;
    bool short_ = false;
};

std::unique_ptr<Channel> Hub::connect(ProcessId process) {
    return std::make_unique<LinkChannel>(*this, link_to(process));
}

Connection* Hub::writer_with_room(Link& link) {
    for (Connection* each = link.connections.front(); each != nullptr && link.writer == nullptr;
         each = link.connections.after(*each)) {
        if (each->stage == Stage::open && !each->said_bye) link.writer = each;
    }
    if (link.writer == nullptr && !link.loss) link.writer = dial(link);
    Connection* writer = link.writer;
    if (writer == nullptr || writer->said_bye) return nullptr;
    const Outbox& outbox = writer->outbox;
    if (writer->stage == Stage::awaits_welcome) {
        const bool affordable = outbox.held() < most_before_welcome && member_.budget.available() > most_before_welcome;
        return outbox.held() < least_before_welcome || affordable ? writer : nullptr;
    }
    const bool gathers = !writer->awaits_room && !outbox.borrows() && outbox.unsent() < gathered_bytes;
    return gathers || send(*writer) ? writer : nullptr;
}

/// A packet for each of many short frames costs ten times as much as handing them to the kernel. So in a burst, Nagle's
/// algorithm gathers them, and the receiver acknowledges soon after it has read. No frame waits in this process, and
/// none waits at all unless the one before is still under way.
std::uint32_t Hub::note_short_frame(Connection& connection) {
    const os::Nanoseconds now = os::now();
    const bool polled = std::exchange(connection.polls_at_write, polls_) != polls_;
    const bool soon = now - std::exchange(connection.last_used, now) < close_succession;
    connection.burst = soon && !polled ? std::min(connection.burst + 1, frames_before_coalescing + 1) : 1;
    if (connection.burst > frames_before_coalescing && connection.stage == Stage::open &&
        !coalescing_.contains(connection)) {
        set_option(connection.socket, IPPROTO_TCP, TCP_NODELAY, 0);
        coalescing_.push_back(connection);
    }
    const bool may_hold_next = connection.burst >= frames_before_coalescing || coalescing_.contains(connection);
    return may_hold_next ? std::uint32_t{Prefix::wants_acknowledgement} : 0;
}

void Hub::stop_coalescing() {
    while (Connection* connection = coalescing_.pop_front())
        set_option(connection->socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

/// Each acknowledgement costs the sender a packet. A rank that has more receives to wait for can put it off for a
/// moment.
void Hub::owe_acknowledgement(Connection& connection, bool may_wait) {
    if (unacknowledged_ != &connection) {
        acknowledge();
        unacknowledged_ = &connection;
        acknowledge_at_ = now_ + gathering_time;
    }
    if (!may_wait) acknowledge();
}

void Hub::acknowledge() {
    const Connection* connection = std::exchange(unacknowledged_, nullptr);
    if (connection == nullptr) return;
    // Now, and then not again until this side has read more.
    set_option(connection->socket, IPPROTO_TCP, TCP_QUICKACK, 1);
    set_option(connection->socket, IPPROTO_TCP, TCP_QUICKACK, 0);
}

int Hub::descriptor_to_sleep_on() {
    acknowledge();
    return lost_.empty() ? epoll_.number() : -1;
}

/// True if nothing is left. A failure shows in the next poll, as an event of the socket.
bool Hub::send(Connection& connection) {
    if (connection.awaits_room) return false;
    const int error = connection.outbox.send(connection.socket.number());
    if (error == 0 && connection.said_bye && connection.heard_bye && !std::exchange(connection.shut_down, true)) {
        if (shutdown(connection.socket.number(), SHUT_WR) != 0) connection.error = errno;
    }
    if (error == 0) return true;
    if (error != EAGAIN) {
        connection.error = error;
        // A refusal by this host, as by its firewall, leaves the socket sound, and so would bring no event.
        std::ignore = shutdown(connection.socket.number(), SHUT_RD);
    }
    connection.awaits_room = true;
    watch(connection);
    return false;
}

bool Hub::poll(FrameHandler& handler) {
    ++polls_;
    stop_coalescing();
    if (std::exchange(closed_, 0) > 0) {
        connections_.remove_if([](const Connection& connection) { return connection.stage == Stage::closed; });
    }
    now_ = os::now();
    if (now_ >= acknowledge_at_) acknowledge();
    bool any = latest_again_ && read_frames(*latest_, handler);
    if (!latest_again_ || now_ >= next_look_ + (any ? close_succession : 0)) {
        next_look_ = now_ + between_looks;
        any = serve_events(handler) || any;
        if (now_ >= next_deadline_check_) check_deadlines();
    }
    if (own_failure_) handler.on_lost(member_.self, *std::exchange(own_failure_, std::nullopt));
    while (const Link* link = lost_.pop_front()) {
        handler.on_lost(link->process, link->loss.value_or(""));
        any = true;
    }
    return any;
}

void Hub::linger() {
    member_.address_of = [](ProcessId) { return std::nullopt; };
    // A process whose fence has ended closes its sockets, which is no loss.
    DeafHandler deaf;
    poll(deaf);
}

bool Hub::serve_events(FrameHandler& handler) {
    std::array<epoll_event, 32> events;
    const int count = epoll_wait(epoll_.number(), events.data(), events.size(), 0);
    if (count < 0 && errno != EINTR) fail_system("epoll_wait");
    bool any = false;
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        auto* connection = static_cast<Connection*>(event.data.ptr);
        if (connection == nullptr) {
            accept_all();
            continue;
        }
        if (connection->stage == Stage::closed) continue;
        if (connection->awaits_room && connection->error == 0 && (event.events & EPOLLOUT) != 0) {
            connection->awaits_room = false;
            send(*connection);
            any = true;
        }
        if (connection->stage == Stage::awaits_hello || connection->stage == Stage::awaits_welcome) {
            read_handshake(*connection);
        } else if (connection->stage == Stage::open && event.events != EPOLLOUT) {
            read_frames(*connection, handler);
        }
        watch(*connection);
        // What strangers do must not look like work, or they could keep a rank from sleeping or from the census.
        any = any || connection->link != nullptr;
    }
    return any;
}

bool Hub::read_frames(Connection& connection, FrameHandler& handler) {
    // If the handler throws, the next poll starts here.
    const Connection* before = std::exchange(latest_, &connection);
    latest_again_ = true;
    std::byte* buffer = (connection.own_buffer ? connection.own_buffer : buffer_).get();
    const FrameReader::Outcome outcome =
        connection.reader.read(connection.socket.number(), buffer, connection.link->process, handler);
    latest_again_ = before == &connection;
    if (outcome.any) connection.last_used = now_;
    if ((outcome.flags & Prefix::wants_acknowledgement) != 0) owe_acknowledgement(connection, handler.expects_more());
    if ((outcome.flags & Prefix::bye) != 0) on_bye(connection, outcome.flags);
    if (outcome.ended && connection.stage != Stage::closed) on_end(connection, outcome.error);
    return outcome.any || outcome.ended;
}

void Hub::watch(Connection& connection) {
    std::uint32_t events = 0;
    if (connection.stage != Stage::held) events |= EPOLLIN;
    if (connection.awaits_room && connection.error == 0) events |= EPOLLOUT;
    if (!connection.socket.is_open()) events = 0;
    watch(connection.socket.number(), &connection, std::exchange(connection.events, events), events);
}

void Hub::watch(int descriptor, void* owner, std::uint32_t before, std::uint32_t events) const {
    if (events == before) return;
    epoll_event event{events, {.ptr = owner}};
    const int change = before == 0 ? EPOLL_CTL_ADD : events == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
    if (epoll_ctl(epoll_.number(), change, descriptor, &event) != 0) fail_system("epoll_ctl");
}

}  // namespace weir::transport::tcp
