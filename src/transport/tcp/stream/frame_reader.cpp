#include "transport/tcp/stream/frame_reader.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/os/os.hpp"

namespace weir::transport::tcp {
namespace {

constexpr Count part_multiple = 64;
/// Limits the bytes read after a directly received frame. Another long frame is likely, and they would need a copy.
constexpr std::size_t read_past_direct = 256;

}  // namespace

FrameReader::ReadResult FrameReader::read(int socket, std::byte* buffer, ProcessId from, FrameHandler& handler) {
    ReadResult result;
    std::span<std::byte> unread = receive(socket, buffer, from, handler, result);
    if (!result.any) return result;
    try {
        while (!result.ended && take_next(unread, from, handler, result)) {
        }
    } catch (...) {
        interrupted_ = true;
        kept_.assign(unread.begin(), unread.end());
        throw;
    }
    kept_ = std::vector(unread.begin(), unread.end());
    return result;
}

std::span<std::byte> FrameReader::receive(int socket, std::byte* buffer, ProcessId from, FrameHandler& handler,
                                          ReadResult& result) {
    std::span<std::byte> target =
        left_ > 0 && kept_.empty() ? handler.destination_for(from, header_) : std::span<std::byte>();
    target = target.first(std::min<std::size_t>(target.size(), left_));
    // Bytes get the alignment in the buffer that they have in the stream.
    std::byte* start = buffer + (position_ + std::ssize(target)) % frame_alignment;
    std::byte* free = start + kept_.size();

    ssize_t count = 0;
    if (!std::exchange(interrupted_, false)) {
        const auto capacity = static_cast<std::size_t>(buffer + buffer_bytes - free);
        std::array parts{iovec{target.data(), target.size()}, iovec{free, read_past_direct}};
        msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
        count = target.empty() ? recv(socket, free, capacity, 0) : recvmsg(socket, &message, 0);
        if (count <= 0) {
            result.error = count < 0 ? errno : 0;
            result.ended = !os::is_retryable(result.error);
            return {};
        }
    }
    result.any = true;
    const std::size_t direct = std::min<std::size_t>(count, target.size());
    if (direct > 0) deliver_part(target.first(direct), from, handler);
    std::copy(kept_.begin(), kept_.end(), start);
    return {start, free + (count - direct)};
}

bool FrameReader::take_next(std::span<std::byte>& unread, ProcessId from, FrameHandler& handler, ReadResult& result) {
    const Count available = std::ssize(unread);
    if (left_ > 0) {
        const bool any_length = available >= left_ || !handler.destination_for(from, header_).empty();
        const Count bytes = any_length ? std::min(available, left_) : available / part_multiple * part_multiple;
        if (bytes == 0) return false;
        deliver_part(unread.first(bytes), from, handler);
        unread = unread.subspan(bytes);
        return true;
    }

    FramePrefix prefix;
    Count taken = round_up(position_, frame_alignment) - position_ + Count{sizeof prefix};
    if (available < taken) return false;
    std::memcpy(&prefix, unread.data() + taken - sizeof prefix, sizeof prefix);
    const bool in_parts = handler.may_arrive_in_parts(prefix.header);
    const bool is_fin = (prefix.flags & FramePrefix::fin) != 0;
    const bool has_invalid_flags =
        (prefix.flags & ~FramePrefix::all_flags) != 0 || (!is_fin && (prefix.flags & FramePrefix::process_exit) != 0);
    if (has_invalid_flags || prefix.bytes > (is_fin ? 0 : in_parts ? max_piece_bytes : common_payload)) {
        result.ended = true;
        result.error = EPROTO;
        return false;
    }
    if (available - taken >= prefix.bytes) {
        if (!is_fin) handler.on_frame(from, prefix.header, unread.subspan(taken, prefix.bytes));
        taken += prefix.bytes;
    } else if (in_parts) {
        header_ = prefix.header;
        left_ = prefix.bytes;
    } else {
        return false;
    }
    result.flags |= prefix.flags;
    position_ += taken;
    unread = unread.subspan(taken);
    return true;
}

void FrameReader::deliver_part(std::span<const std::byte> part, ProcessId from, FrameHandler& handler) {
    const Count bytes = std::ssize(part);
    bytes == left_ ? handler.on_frame(from, header_, part) : handler.on_part(from, header_, part);
    left_ -= bytes;
    position_ += bytes;
}

}  // namespace weir::transport::tcp
