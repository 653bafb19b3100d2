#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/core/count.hpp"
#include "base/core/process_id.hpp"
#include "base/cpu/copy_bytes.hpp"

namespace weir::transport {

/// The start of every frame. Its meaning is the caller's.
struct Header {
    std::uint64_t first = 0;
    std::uint64_t second = 0;
};

/// Every channel can carry a payload of this length.
inline constexpr Count common_payload = 8 * kib;
/// A long message is cut into pieces of no less than this, but for its last.
inline constexpr Count min_piece_bytes = 4 * kib;

/// Ordered, reliable frames to one process.
class Channel {
public:
    virtual ~Channel() = default;

    /// Where to write the next frame's payload, or null while there is no room. `commit` must follow at once.
    [[nodiscard]] virtual std::byte* reserve(Count payload_bytes) = 0;
    virtual void commit(Header header) = 0;
    /// Both in one call. False while there is no room.
    [[nodiscard]] virtual bool try_write(Header header, std::span<const std::byte> payload) {
        std::byte* destination = reserve(std::ssize(payload));
        if (destination == nullptr) return false;
        copy_bytes(payload, destination);
        commit(header);
        return true;
    }
    /// The best length to reserve for the pieces of a long transfer: a multiple of 64, and at least `common_payload`.
    [[nodiscard]] virtual Count piece_bytes() const = 0;

    /// Writes one frame with the start of `rest`, which is what is left of a transfer of `total` bytes. Returns how
    /// much it took: all, a multiple of 64, or nothing while there is no room. The channel may go on reading that
    /// memory until `flush` has returned true, or `release_source` was called.
    [[nodiscard]] virtual Count write_piece(Header header, std::span<const std::byte> rest, Count total) = 0;
    virtual void release_source() {}

    /// Whether a frame may stay in this process after `commit`, until `flush`.
    [[nodiscard]] bool needs_flush() const { return needs_flush_; }
    /// Sends off what was written. True once all of it will arrive though this process makes no more calls.
    /// After false, the network's `poll` goes on with it, and reports that as an event.
    [[nodiscard]] bool flush() { return !needs_flush_ || do_flush(); }

    /// Whether about this many bytes could be written now, with no help from the other process.
    [[nodiscard]] virtual bool has_room(Count bytes) = 0;
    /// Asks to be woken once a failed `reserve` or `flush` is worth another try.
    virtual void wake_on_room() {}

    /// Whether all data is copied through the kernel's buffers, so that none can arrive without its sender's help.
    [[nodiscard]] virtual bool is_socket() const { return false; }
    /// Whether each of the two processes can map the other's shared heap.
    [[nodiscard]] virtual bool shares_memory() const { return false; }
    /// Copies from the other process's own memory, with no help from it. False where that cannot be done.
    [[nodiscard]] virtual bool read_remote(std::uint64_t /*address*/, std::span<std::byte> /*to*/) { return false; }
    /// From how many bytes under way that is the fastest way, if it can be done.
    [[nodiscard]] virtual Count remote_read_threshold() const { return INT64_MAX; }

    /// The word that the other process published when it joined.
    [[nodiscard]] virtual std::uint64_t initial_credit() const = 0;

protected:
    explicit Channel(bool needs_flush = false) : needs_flush_(needs_flush) {}

private:
    virtual bool do_flush() { return true; }

    bool needs_flush_;
};

class Connector {
public:
    /// Called once for each process, perhaps from within `on_frame`. The channel must not outlive the connector.
    [[nodiscard]] virtual std::unique_ptr<Channel> connect(ProcessId process) = 0;

protected:
    ~Connector() = default;
};

/// None of these writes a frame, but `on_frame` may call `connect` and `release_source`.
class FrameHandler {
public:
    /// The payload is aligned to 8 bytes, and valid during the call only. If the call throws, the same frame comes
    /// again.
    virtual void on_frame(ProcessId from, Header header, std::span<const std::byte> payload) = 0;

    /// Whether the next frame would be of use at once.
    [[nodiscard]] virtual bool expects_more() const { return false; }

    /// Whether the frame is a piece of a long transfer, which may be handed over in parts: the last to `on_frame`, and
    /// the others to `on_part`. A part is a multiple of 64 bytes, unless it is the last or was put in its place.
    [[nodiscard]] virtual bool divisible(Header header) const = 0;
    virtual void on_part(ProcessId from, Header header, std::span<const std::byte> part) = 0;
    /// Where the next bytes of a divisible frame belong, if they may be put there before they are handed over. It may
    /// be empty, or shorter or longer than the frame. It is the buffer of a receive that cannot end before they have
    /// come.
    [[nodiscard]] virtual std::span<std::byte> destination_for(ProcessId from, Header header) = 0;

    /// The process cannot be reached any more. `cause` names its host. This may end the job; if it returns, what is
    /// written to the process is dropped.
    virtual void on_lost(ProcessId process, std::string_view cause) = 0;

protected:
    ~FrameHandler() = default;
};

}  // namespace weir::transport
