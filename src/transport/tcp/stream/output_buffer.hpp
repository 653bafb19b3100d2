#pragma once

#include <vector>

#include "base/memory/budget.hpp"
#include "transport/tcp/stream/stream_format.hpp"

namespace weir::transport::tcp {

/// What was written to a connection and the kernel has not taken. It holds no memory while there is none.
class OutputBuffer {
public:
    explicit OutputBuffer(Budget& budget) : charge_(budget, Budget::Use::queues) {}

    [[nodiscard]] Count unsent() const { return held() - sent_ + std::ssize(borrowed_); }
    [[nodiscard]] Count held() const { return std::ssize(bytes_); }

    /// For the handshake, whose length is a multiple of 8.
    void append(std::span<const std::byte> bytes);
    /// Makes room for a frame, and returns its payload. It counts once `commit` has filled in its prefix.
    [[nodiscard]] std::byte* reserve(Count payload_bytes);
    void commit(Header header, std::uint32_t flags);
    /// Adds a frame whose payload stays in the caller's memory.
    void append_borrowed(Header header, std::span<const std::byte> payload);
    [[nodiscard]] bool borrows() const { return !borrowed_.empty(); }
    /// Copies what is left of such a payload.
    void release_source();

    /// Gives the kernel what it takes. Returns zero if that was all, and else an errno: EAGAIN while it has no room.
    [[nodiscard]] int send(int socket);

    /// Until the other side has answered, everything is kept, so that it can be sent to another address.
    void keep_all(bool keep);
    [[nodiscard]] bool sent_any() const { return sent_ > 0; }
    void rewind() { sent_ = 0; }

private:
    void trim();

    BudgetCharge charge_;
    std::vector<std::byte> bytes_;
    Count sent_ = 0;
    /// It follows `bytes_` in the stream.
    std::span<const std::byte> borrowed_;
    /// What aligns the next prefix.
    Count padding_ = 0;
    Count reserved_ = 0;
    bool keeps_all_ = false;
};

}  // namespace weir::transport::tcp
