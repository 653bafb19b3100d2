#pragma once

#include "transport/shm/queue/ring_copier.hpp"
#include "transport/shm/segment_layout.hpp"

namespace weir::transport::shm {

/// The shared-memory Channel. It writes to the peer's inbox and, after many frames, to a pair ring if one is free.
class RingChannel final : public Channel {
public:
    /// `from` and `to` are local ranks. `reply_buffers` is null on an oversubscribed host, which has no pair rings.
    RingChannel(const SegmentLayout& layout, int from, int to, ReplyBuffers* reply_buffers);

    [[nodiscard]] std::byte* reserve(Count payload_bytes) override { return producer_.reserve(payload_bytes); }

    void commit(Header header) override {
        producer_.commit(from_, header);
        if (reply_buffers_ == nullptr) std::atomic_thread_fence(std::memory_order_seq_cst);
        control_.notify();
        if (frames_until_switch_ > 0 && --frames_until_switch_ == 0) switch_to_pair_ring();
    }

    [[nodiscard]] bool try_write(Header header, std::span<const std::byte> payload) override {
        if (!producer_.try_write_slot(from_, header, payload)) return write_in_two_steps(header, payload);
        control_.notify();
        return true;
    }

    [[nodiscard]] Count piece_bytes() const override { return Ring::piece_bytes(producer_.ring().area_bytes); }
    [[nodiscard]] Count write_piece(Header header, std::span<const std::byte> rest, Count total) override;
    [[nodiscard]] bool has_room(Count bytes) override;
    void wake_on_room() override;
    [[nodiscard]] bool shares_memory() const override { return true; }
    [[nodiscard]] bool read_remote(std::uint64_t address, std::span<std::byte> to) override;
    [[nodiscard]] Count remote_read_threshold() const override;
    [[nodiscard]] std::uint64_t initial_credit() const override { return control_.initial_credit; }

private:
    [[gnu::noinline]] bool write_in_two_steps(Header header, std::span<const std::byte> payload);
    void fill(std::byte* destination, std::span<const std::byte> payload);
    void switch_to_pair_ring();

    Producer producer_;
    RankControl& control_;
    std::uint16_t from_;
    std::uint16_t to_;
    ReplyBuffers* reply_buffers_;
    int frames_until_switch_;
    /// Set once a pair ring is claimed, since the frame that opens it may have to wait for room in the inbox.
    std::optional<int> pair_ring_index_;
    bool cma_allowed_ = true;
    RingCopier copier_;
    const SegmentLayout& layout_;
};

}  // namespace weir::transport::shm
