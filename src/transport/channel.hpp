#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/count.hpp"
#include "base/process_id.hpp"

namespace weir::transport {

/// The start of every frame. Its meaning is the caller's.
struct Header {
    std::uint64_t first = 0;
    std::uint64_t second = 0;
};

/// Every channel can carry a payload of this length.
inline constexpr Count common_payload = 8 * kib;

/// Ordered, reliable frames to one process.
class Channel {
public:
    virtual ~Channel() = default;

    /// Where to write the next frame's payload, or null while there is no room. `commit` must follow at once.
    [[nodiscard]] virtual std::byte* reserve(Count payload_bytes) = 0;
    virtual void commit(Header header) = 0;
    /// Fills what `reserve` gave with a piece of a long transfer, in the way that is fastest for this channel.
    virtual void copy_piece(const std::byte* from, std::span<std::byte> reserved) = 0;

    /// The best length for the pieces of a long transfer: a multiple of 64, and at least `common_payload`.
    [[nodiscard]] virtual Count piece_bytes() const = 0;
    /// Whether about this many bytes could be written now, with no help from the other process.
    [[nodiscard]] virtual bool has_room(Count bytes) = 0;
    /// Asks to be woken once a failed `reserve` is worth another try.
    virtual void wake_on_room() = 0;

    /// Copies from the other process's own memory, with no help from it. False where that cannot be done.
    [[nodiscard]] virtual bool read_remote(std::uint64_t address, std::span<std::byte> to) = 0;

    /// The word that the other process published when it joined.
    [[nodiscard]] virtual std::uint64_t greeting() const = 0;
};

class Connector {
public:
    [[nodiscard]] virtual std::unique_ptr<Channel> connect(ProcessId process) = 0;

protected:
    ~Connector() = default;
};

class FrameHandler {
public:
    /// The payload is valid during the call only. If the call throws, the same frame comes again.
    virtual void on_frame(ProcessId from, Header header, std::span<const std::byte> payload) = 0;

protected:
    ~FrameHandler() = default;
};

}  // namespace weir::transport
