#pragma once

#include <vector>

#include "transport/tcp/stream/stream_format.hpp"

namespace weir::transport::tcp {

/// Cuts what one connection receives into frames. It reads into a buffer that it is lent, and keeps only the start of
/// a short frame that is not whole yet. Long transfers go straight to where the handler wants them.
class FrameReader {
public:
    static constexpr Count buffer_bytes = 64 * kib;

    struct ReadResult {
        bool any = false;
        /// Those of all frames together.
        std::uint32_t flags = 0;
        bool ended = false;
        /// Why it ended: an errno, EPROTO for a garbled frame, or zero if the other side closed.
        int error = 0;
    };

    /// Reads once. `buffer` has `buffer_bytes`, and is aligned to 8.
    ReadResult read(int socket, std::byte* buffer, ProcessId from, FrameHandler& handler);

private:
    /// Returns the bytes that now stand in the buffer, after any that went straight to their place.
    std::span<std::byte> receive(int socket, std::byte* buffer, ProcessId from, FrameHandler& handler,
                                 ReadResult& result);
    /// Hands over what it can from the start of `unread`, and removes that. False if it needs more bytes.
    bool take_next(std::span<std::byte>& unread, ProcessId from, FrameHandler& handler, ReadResult& result);
    void deliver_part(std::span<const std::byte> part, ProcessId from, FrameHandler& handler);

    /// Bytes that were received and not handed over, and where in the stream they start.
    std::vector<std::byte> kept_;
    Count position_ = 0;
    /// The frame that is being handed over in parts.
    Header header_;
    Count left_ = 0;
    /// The handler threw, so `kept_` may have whole frames.
    bool interrupted_ = false;
};

}  // namespace weir::transport::tcp
