#pragma once

#include <list>
#include <map>

#include "base/core/text.hpp"
#include "transport/ofi/packet/packet_pool.hpp"

namespace weir::transport::ofi {

/// The packets on their way to one process. A long piece is not copied, but offered for that process to read.
class PacketSender {
public:
    explicit PacketSender(OfiPeer& peer) : peer_(peer) {}

    /// As in Channel.
    [[nodiscard]] std::byte* reserve(Count payload_bytes);
    void commit(Header header);
    [[nodiscard]] bool has_room(Count bytes) const;

    /// How much of `rest` was offered: 0 while there is no room, and nothing if it has to be copied instead.
    [[nodiscard]] std::optional<Count> offer(Header header, std::span<const std::byte> rest);
    /// False while there is no room.
    [[nodiscard]] bool start_first_packet() {
        return next_sequence_ > 0 || start_packet(PacketKind::frames) != nullptr;
    }

    /// Hands packets to the provider, for as long as it takes them.
    void post();
    void on_sent(PacketBuffer& buffer);
    void on_read_ack(std::uint64_t offers_read);
    void drop_all();

    [[nodiscard]] bool all_posted() const { return waiting_.empty(); }
    [[nodiscard]] bool awaits_first_completion() const { return !connected_ && held_ > 0; }
    [[nodiscard]] bool offering() const { return !offers_.empty(); }
    [[nodiscard]] bool drained() const { return held_ == 0 && offers_.empty(); }

private:
    struct PendingOffer {
        std::unique_ptr<MemoryRegion> region;
        /// What `written_` was then.
        Count position;
    };

    [[nodiscard]] PacketBuffer* start_packet(PacketKind kind);

    OfiPeer& peer_;
    PacketBuffers waiting_;
    /// Slots that wait or are with the provider.
    Count held_ = 0;
    Count reserved_ = 0;
    Count written_ = 0;
    std::uint64_t next_sequence_ = 0;
    std::list<PendingOffer> offers_;
    std::uint64_t offers_read_ = 0;
    /// Until a packet has gone, the provider may be waiting for the process to accept a connection.
    bool connected_ = false;
};

/// The packets from one process, put in order. Where the handler throws, the same call takes up where it stopped.
class PacketReceiver {
public:
    explicit PacketReceiver(OfiPeer& peer) : peer_(peer) {}

    /// A packet that cannot be handed over now is copied, so that the shared buffers never wait for one process.
    void take(const PacketHeader& header, std::span<const std::byte> packet, FrameHandler& handler);
    /// Goes on with the offer that is being read, and with the packets behind it. True if anything happened.
    bool advance(FrameHandler& handler);
    void on_read();
    void on_ack_sent(PacketBuffer& buffer);

    [[nodiscard]] bool idle() const { return read_ == nullptr && !out_of_order_.contains(next_sequence_); }
    /// Whether only another try can help, since no completion is to come.
    [[nodiscard]] bool needs_retry() const;

private:
    /// An offer is read in parts: into the user's buffer where that can be done, and else through one of Weir's.
    struct RemoteRead : OpContext {
        enum class Stage : std::uint8_t { needs_buffer, has_buffer, reading, read, acking, acked };

        ReadOffer offer{};
        Stage stage = Stage::needs_buffer;
        Count delivered = 0;
        std::span<std::byte> part;
        std::optional<BudgetedBuffer> bounce;
        PacketBuffer* buffer = nullptr;
        std::unique_ptr<MemoryRegion> region;
    };

    void deliver(std::span<const std::byte> packet, FrameHandler& handler);
    void deliver_frames(std::span<const std::byte> frames, FrameHandler& handler);
    void start_read(std::span<const std::byte> body, const FrameHandler& handler);
    [[nodiscard]] bool step_read(FrameHandler& handler);
    [[nodiscard]] bool choose_buffer(FrameHandler& handler);
    [[nodiscard]] bool send_read_ack();
    void release_part();

    OfiPeer& peer_;
    std::uint64_t next_sequence_ = 0;
    /// How much of that packet's frames were handed over.
    std::size_t offset_ = 0;
    std::map<std::uint64_t, BudgetedBuffer> out_of_order_;
    std::unique_ptr<RemoteRead> read_;
    std::uint64_t offers_read_ = 0;
};

/// What this process knows of another that it talks to.
struct OfiPeer {
    Endpoint& endpoint;
    PacketPool& pool;
    Budget& budget;
    ProcessId process;
    std::string host;
    std::uint64_t initial_credit;
    fi_addr_t address;
    /// The start of every packet to the process.
    PacketHeader send_header;
    /// What every packet from it must show.
    std::uint64_t mac;

    PacketSender sender{*this};
    PacketReceiver receiver{*this};
    /// Why nothing more goes to the process or comes from it, if that is so.
    std::optional<std::string> loss{};
    bool loss_reported = false;
    ListLinks<OfiPeer> in_busy_list{};

    /// Takes the result of a call that starts an operation. True if it has started.
    [[nodiscard]] bool started(Count result, std::string_view action) {
        if (result != 0 && result != -FI_EAGAIN) mark_failed(action, -result);
        return result == 0;
    }
    [[nodiscard]] bool try_send(PacketBuffer& buffer) {
        return started(endpoint.send(buffer.packet(), pool.descriptor(), address, buffer), "send to");
    }
    void mark_lost(std::string cause) {
        if (!loss) loss = std::move(cause);
        sender.drop_all();
    }
    void mark_failed(std::string_view action, Count error) {
        mark_lost(text("libfabric ({}) could not {} its process on {}: {}", endpoint.provider(), action, host,
                       endpoint.error_text(error)));
    }
    void mark_corrupt() { mark_lost(text("a garbled packet came from {}", host)); }
};

}  // namespace weir::transport::ofi
