#pragma once

#include <map>

#include "p2p/peer.hpp"

namespace weir::p2p {

/// Frames so far, but for those of the census.
struct Traffic {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    /// Those, in either direction, that moved no message.
    std::uint64_t chatter = 0;

    [[nodiscard]] std::uint64_t frames() const { return sent + received; }
    [[nodiscard]] std::uint64_t progress() const { return frames() - chatter; }

    /// For a request that ended with no frame: to the census, it is as though a process sent one to itself.
    void count_local_progress() {
        ++sent;
        ++received;
    }
};

/// The processes that this one has talked to, and the writing of frames to them.
class Peers {
public:
    /// `greeting` is the credit that this process has published as every peer's to begin with.
    Peers(transport::Connector& connector, Count greeting) : connector_(connector), greeting_(greeting) {}

    [[nodiscard]] Peer& operator[](ProcessId process) {
        Peer*& recent = recent_[static_cast<std::size_t>(process.rank) % recent_.size()];
        if (recent == nullptr || recent->process != process) recent = &find_or_meet(process);
        return *recent;
    }

    template <class Visit>
    void for_each(Visit visit) {
        for (auto& entry : all_) visit(entry.second);
    }

    /// Writes a frame whose payload `fill` makes in place. False if there is no room.
    template <class Fill>
    [[nodiscard]] bool write(Peer& peer, wire::Kind kind, const Envelope& envelope, Count bytes, Fill fill) {
        std::byte* payload = peer.channel->reserve(bytes);
        if (payload == nullptr) return false;
        fill(std::span(payload, bytes));
        peer.channel->commit(wire::header(kind, envelope));
        ++traffic.sent;
        if (!wire::moves_a_message(kind)) ++traffic.chatter;
        return true;
    }

    template <class Payload>
    [[nodiscard]] bool say(Peer& peer, wire::Kind kind, const Envelope& envelope, const Payload& payload) {
        return write(peer, kind, envelope, sizeof payload,
                     [&](std::span<std::byte> to) { std::memcpy(to.data(), &payload, sizeof payload); });
    }

    [[nodiscard]] bool say(Peer& peer, wire::Kind kind, const Envelope& envelope = {}) {
        return write(peer, kind, envelope, 0, [](std::span<std::byte>) {});
    }

    /// Says the frame that `due` holds, if any, and clears it. False if there is no room.
    [[nodiscard]] bool say_due(Peer& peer, std::optional<wire::Kind>& due) {
        if (due && !say(peer, *due)) return false;
        due.reset();
        return true;
    }

    /// Notes that there may be something to write to the peer.
    void mark_busy(Peer& peer) {
        if (!busy.contains(peer)) busy.push_back(peer);
    }

    List<Peer, &Peer::among_busy> busy;
    /// Those whose ring was full when something was due.
    List<Peer, &Peer::among_blocked> blocked;
    Traffic traffic;

private:
    [[gnu::noinline]] Peer& find_or_meet(ProcessId process) {
        if (const auto known = all_.find(process); known != all_.end()) return known->second;
        std::unique_ptr<transport::Channel> channel = connector_.connect(process);
        Peer& peer = all_[process];
        peer.process = process;
        peer.out.credit = static_cast<Count>(channel->greeting());
        peer.account.lent = greeting_;
        peer.channel = std::move(channel);
        return peer;
    }

    transport::Connector& connector_;
    Count greeting_;
    std::array<Peer*, 256> recent_{};
    std::map<ProcessId, Peer> all_;
};

}  // namespace weir::p2p
