#include "transport/shm/queue/ring_channel.hpp"

#include <algorithm>
#include <cerrno>

#include "transport/shm/single_copy/cma.hpp"

namespace weir::transport::shm {
namespace {

constexpr int frames_before_pair_ring = 32;
constexpr Count min_cooperative_bytes = 128 * kib;

}  // namespace

RingChannel::RingChannel(const SegmentLayout& layout, int from, int to, ReplyBuffers* reply_buffers)
    : producer_(layout.inbox(to)),
      control_(layout.control(to)),
      from_(from),
      to_(to),
      reply_buffers_(reply_buffers),
      // A pair ring spares an atomic instruction, which does not matter on an oversubscribed host.
      frames_until_switch_(reply_buffers != nullptr && from != to ? frames_before_pair_ring : 0),
      layout_(layout) {
    // With many ranks the inboxes are small, and their page faults would cost more than the messages.
    if (producer_.ring().area_bytes <= 4 * common_payload) producer_.ring().prefault_whole();
}

bool RingChannel::write_in_two_steps(Header header, std::span<const std::byte> payload) {
    std::byte* destination = reserve(std::ssize(payload));
    if (destination == nullptr) return false;
    fill(destination, payload);
    commit(header);
    return true;
}

void RingChannel::fill(std::byte* destination, std::span<const std::byte> payload) {
    producer_.in_reply_buffer() ? overwrite_shared_bytes(payload, destination) : copier_.copy(payload, destination);
}

Count RingChannel::write_piece(Header header, std::span<const std::byte> rest, Count total) {
    // Short transfers take short pieces, so that a receiver with a core of its own starts to copy early.
    const Count wanted =
        reply_buffers_ == nullptr ? total : std::max(total / 4, std::min(total / 2, 2 * common_payload));
    const Count longest = std::clamp(round_up(wanted, cache_line), common_payload, piece_bytes());
    // The pieces are equally long, so that an equally long reply writes only the lines that its sender has just read.
    const Count pieces = (total + longest - 1) / longest;
    const Count piece = round_up((total + pieces - 1) / pieces, cache_line);
    const Count bytes = std::min(piece, std::ssize(rest));
    // A transfer that would run out of reply buffers gains nothing by starting in them.
    std::byte* destination = producer_.reserve(bytes, total <= producer_.ring().reply_count * piece_bytes());
    if (destination == nullptr) return 0;
    fill(destination, rest.first(bytes));
    commit(header);
    return bytes;
}

bool RingChannel::has_room(Count bytes) {
    // One piece may be skipped at the end of the area.
    const Count needed = bytes + piece_bytes();
    return needed <= producer_.ring().area_bytes && producer_.has_room(needed / min_piece_bytes + 2, needed);
}

void RingChannel::wake_on_room() {
    layout_.room_waiters(to_)[from_ / 64].fetch_or(std::uint64_t{1} << (from_ % 64));
    control_.room_wanted.store(1);
}

bool RingChannel::read_remote(std::uint64_t address, std::span<std::byte> to) {
    if (!cma_allowed_) return false;
    const auto request_help = [this] {
        control_.help_requester = from_ + 1;
        control_.notify();
    };
    const bool cooperate = std::ssize(to) >= min_cooperative_bytes && from_ != to_ && cma_write_allowed();
    const int error = cooperate ? layout_.control(from_).cma.read({to_, control_.pid}, address, to, request_help)
                                : cma_read(control_.pid, address, to);
    // EFAULT concerns these addresses only. Any other error means that CMA is denied, as in most containers.
    cma_allowed_ = error == 0 || error == EFAULT;
    return error == 0;
}

Count RingChannel::remote_read_threshold() const { return cma_threshold(); }

void RingChannel::switch_to_pair_ring() {
    if (!pair_ring_index_) pair_ring_index_ = control_.pair_rings_taken.fetch_add(1);
    if (*pair_ring_index_ >= layout_.geometry().pair_rings) return;
    Ring pair_ring = layout_.pair_ring(to_, *pair_ring_index_);
    pair_ring.prefault_slots();
    if (producer_.reserve(0) == nullptr) {
        frames_until_switch_ = 1;
        return;
    }
    // The consumer polls the pair ring only after this frame, so the frames in the inbox stay ahead.
    producer_.commit(sender_id_open_ring, {.first = static_cast<std::uint64_t>(*pair_ring_index_)});
    control_.notify();
    producer_ = Producer(pair_ring, *reply_buffers_);
}

}  // namespace weir::transport::shm
