#pragma once

#include "transport/shm/copier.hpp"
#include "transport/shm/layout.hpp"

namespace weir::transport::shm {

/// Writes to a rank's inbox and, once it has written a lot, to a lane of its own if one is free.
class RingChannel final : public Channel {
public:
    /// `shuttles` is null on a crowded host, which has no lanes.
    RingChannel(const Layout& layout, int from, int to, Shuttles* shuttles);

    [[nodiscard]] std::byte* reserve(Count payload_bytes) override { return producer_.reserve(payload_bytes); }

    void commit(Header header) override {
        producer_.commit(from_, header);
        if (shuttles_ == nullptr) std::atomic_thread_fence(std::memory_order_seq_cst);
        doorbell_.ring();
        if (frames_until_lane_ > 0 && --frames_until_lane_ == 0) move_to_lane();
    }

    [[nodiscard]] bool try_write(Header header, std::span<const std::byte> payload) override {
        if (!producer_.try_write_slot(from_, header, payload)) return write_in_two_steps(header, payload);
        doorbell_.ring();
        return true;
    }

    [[nodiscard]] Count piece_bytes() const override { return Ring::piece_bytes(producer_.ring().area_bytes); }
    [[nodiscard]] Count write_piece(Header header, std::span<const std::byte> rest, Count total) override;
    [[nodiscard]] bool has_room(Count bytes) override;
    void wake_on_room() override;
    [[nodiscard]] bool shares_memory() const override { return true; }
    [[nodiscard]] bool read_remote(std::uint64_t address, std::span<std::byte> to) override;
    [[nodiscard]] Count reading_pays_from() const override;
    [[nodiscard]] std::uint64_t greeting() const override { return doorbell_.greeting; }

private:
    [[gnu::noinline]] bool write_in_two_steps(Header header, std::span<const std::byte> payload);
    void fill(std::byte* room, std::span<const std::byte> payload);
    void move_to_lane();

    Producer producer_;
    Doorbell& doorbell_;
    std::uint16_t from_;
    std::uint16_t to_;
    Shuttles* shuttles_;
    int frames_until_lane_;
    /// A lane that is taken, and whose opening frame has not found room yet.
    std::optional<int> lane_;
    bool readable_ = true;
    Copier copier_;
    const Layout& layout_;
};

}  // namespace weir::transport::shm
