#include "transport/shm/ring_channel.hpp"

#include <algorithm>
#include <cerrno>

#include "transport/shm/attach.hpp"

namespace weir::transport::shm {
namespace {

constexpr int frames_that_earn_a_lane = 32;
constexpr Count shortest_joint_read = 128 * kib;

}  // namespace

RingChannel::RingChannel(const Layout& layout, int from, int to, Shuttles* shuttles)
    : producer_(layout.inbox(to)),
      doorbell_(layout.doorbell(to)),
      from_(from),
      to_(to),
      shuttles_(shuttles),
      // Where ranks take turns on the cores, a lane saves nothing that matters.
      frames_until_lane_(shuttles != nullptr && from != to ? frames_that_earn_a_lane : 0),
      layout_(layout) {
    // Inboxes are small where ranks are many, and then the faults would cost more than the messages.
    if (producer_.ring().area_bytes <= 4 * common_payload) producer_.ring().map_whole();
}

bool RingChannel::write_in_two_steps(Header header, std::span<const std::byte> payload) {
    std::byte* room = reserve(std::ssize(payload));
    if (room == nullptr) return false;
    fill(room, payload);
    commit(header);
    return true;
}

void RingChannel::fill(std::byte* room, std::span<const std::byte> payload) {
    producer_.reserved_a_shuttle() ? overwrite_shared_bytes(payload, room) : copier_.copy(payload, room);
}

Count RingChannel::write_piece(Header header, std::span<const std::byte> rest, Count total) {
    // Short transfers take short pieces, so that the receiver starts to copy early, if it has a core.
    const Count share = shuttles_ == nullptr ? total : std::max(total / 4, std::min(total / 2, 2 * common_payload));
    const Count longest = std::clamp(round_up(share, cache_line), common_payload, piece_bytes());
    // They are of one length, so that the part of a shuttle that a reply needs is the part that came.
    const Count pieces = (total + longest - 1) / longest;
    const Count piece = round_up((total + pieces - 1) / pieces, cache_line);
    const Count bytes = std::min(piece, std::ssize(rest));
    // A transfer that would run out of shuttles gains nothing by starting in them.
    std::byte* room = producer_.reserve(bytes, total <= producer_.ring().shuttle_count * piece_bytes());
    if (room == nullptr) return 0;
    fill(room, rest.first(bytes));
    commit(header);
    return bytes;
}

bool RingChannel::has_room(Count bytes) {
    // One piece may be skipped at the end of the area.
    const Count needed = bytes + piece_bytes();
    return needed <= producer_.ring().area_bytes && producer_.has_room(needed / least_piece + 2, needed);
}

void RingChannel::wake_on_room() {
    layout_.room_waiters(to_)[from_ / 64].fetch_or(std::uint64_t{1} << (from_ % 64));
    doorbell_.room_wanted.store(1);
}

bool RingChannel::read_remote(std::uint64_t address, std::span<std::byte> to) {
    if (!readable_) return false;
    const auto invite = [this] {
        doorbell_.inviter = from_ + 1;
        doorbell_.ring();
    };
    const bool jointly = std::ssize(to) >= shortest_joint_read && from_ != to_ && can_write_across();
    const int error = jointly ? layout_.doorbell(from_).joint_read.read({to_, doorbell_.pid}, address, to, invite)
                              : read_process(doorbell_.pid, address, to);
    // A fault concerns these addresses only. Anything else is a refusal, as in most containers.
    readable_ = error == 0 || error == EFAULT;
    return error == 0;
}

Count RingChannel::reading_pays_from() const { return attach_pays_from(); }

void RingChannel::move_to_lane() {
    if (!lane_) lane_ = doorbell_.lanes_taken.fetch_add(1);
    if (*lane_ >= layout_.geometry().lanes) return;
    Ring lane = layout_.lane(to_, *lane_);
    lane.map_slots();
    if (producer_.reserve(0) == nullptr) {
        frames_until_lane_ = 1;
        return;
    }
    // The consumer reads the lane only after this frame, so after everything that went to the inbox.
    producer_.commit(lane_opener, {.first = static_cast<std::uint64_t>(*lane_)});
    doorbell_.ring();
    producer_ = Producer(lane, *shuttles_);
}

}  // namespace weir::transport::shm
