#pragma once

#include <vector>

#include "base/core/function_ref.hpp"
#include "base/os/os.hpp"
#include "base/settings.hpp"
#include "transport/shm/home_core.hpp"
#include "transport/shm/segment.hpp"
#include "transport/shm/segment_layout.hpp"
#include "transport/shm/single_copy/staging_pool.hpp"

namespace weir::transport::shm {

/// This rank's place among the ranks that share its host's memory.
class ShmTransport final : public Connector {
public:
    /// The segment that one rank makes for all, and that the others attach. They know it by a random `identity`, since
    /// its id may mean another segment in their IPC namespace. Nothing if it is out of their reach.
    [[nodiscard]] static Segment create_segment(int ranks, const Settings& settings, std::uint64_t identity);
    [[nodiscard]] static std::optional<Segment> open_segment(int id, std::uint64_t identity);

    /// `ranks` are those for which the segment was made, in rising order.
    ShmTransport(Segment segment, std::vector<int> ranks, ProcessId self, std::uint64_t initial_credit);
    /// Call it once every rank that can has attached. `running` is how many run on the host, whether they have or not.
    void detect_oversubscription(int running);

    [[nodiscard]] int joined() const { return layout_.header().joined; }
    [[nodiscard]] bool has(ProcessId process) const { return local_rank_of(process).has_value(); }

    [[nodiscard]] std::atomic<Count>& budget_growth() const { return layout_.header().budget_growth; }

    /// The most of the segment that this rank can come to touch.
    [[nodiscard]] Count touched_bytes() const { return layout_.geometry().touched_bytes(oversubscribed_); }
    /// Whether the ranks outnumber the cores that they may use.
    [[nodiscard]] bool oversubscribed() const { return oversubscribed_; }
    /// For a crowded host only. A tenant may outlast the segment, and then finds the pointer expired.
    [[nodiscard]] std::weak_ptr<BlockPool> block_pool() const { return block_pool_; }
    /// Likewise. Nothing if the commons has no room at all.
    [[nodiscard]] std::optional<StagingPool> staging_pool() const;

    /// Null for a process that is not attached.
    [[nodiscard]] std::unique_ptr<Channel> connect(ProcessId process) override;

    /// Hands over a frame from each ring, and says whether there was any. It takes a few more only while
    /// `handler.expects_more()`, which lets the caller's next receive match straight from the ring.
    template <class Handler>
    bool poll(Handler& handler) {
        bool any = false;
        for (Consumer& ring : open_rings()) {
            const RingSlot* slot = ring.oldest();
            if (slot == nullptr) continue;
            take_from(ring, slot, handler);
            any = true;
        }
        return any || (control_.help_requester.load(std::memory_order_relaxed) != 0 && help_reader());
    }

    /// Waits for up to `turns` looks at the rings, and shows the first frame to `take(from, header, payload)`. The
    /// frame stays unless that returns true. It stays too, unseen, if another ring has one, so that none is starved.
    template <class Take>
    bool try_take_next(int polls, const Take& take) {
        Consumer* ring = nullptr;
        const RingSlot* slot = nullptr;
        for (; slot == nullptr && polls > 0; --polls) {
            for (Consumer& each : open_rings()) {
                const RingSlot* oldest = each.oldest();
                if (oldest == nullptr) continue;
                if (slot != nullptr) return false;
                ring = &each;
                slot = oldest;
            }
        }
        if (slot == nullptr || slot->sender >= opener_sender) return false;
        ring->read_ahead(*slot);
        if (!take(ProcessId{job_, ranks_[slot->sender]}, slot->header, ring->payload(*slot))) return false;
        release(*ring, *slot);
        notify_room();
        return true;
    }

    /// Hands over a frame that stands behind one which its producer has not finished.
    bool poll_past_gaps(FrameHandler& handler);

    /// For a rank that is about to yield. It goes to its home core if all ranks are taking short turns. Then the kernel
    /// sees them as equal, and keeps any placing. At other times it knows better.
    void migrate_to_home_core(os::Nanoseconds now);

    /// To sleep: call `arm`, look for work once more, then call `sleep`. A frame, room or `wake` ends the sleep.
    ///
    /// Unless the host is crowded, a rank does not fence between a store to a ring and its look at the doorbell, since
    /// that would stall every send on the line before it. `arm` lingers to make up for that. No processor promises that
    /// this is enough, so every sleep has a timeout.
    [[nodiscard]] std::uint32_t arm(FunctionRef<void()> ask_for_room);
    void sleep(std::uint32_t armed, os::Nanoseconds timeout) { os::futex_wait(control_.asleep, armed, timeout); }
    /// Ends the sleep of the threads that are in `sleep`, and rings no bell.
    void disarm();
    void wake();
    void wake(ProcessId process);
    /// Has every wake-up ring this bell too.
    void set_wakeup_socket(const WakeupSocket& socket) { control_.wakeup_name = socket.name(); }

private:
    [[nodiscard]] std::span<Consumer> open_rings() { return {rings_.data(), open_rings_}; }

    template <class Handler>
    [[gnu::noinline]] void take_from(Consumer& ring, const RingSlot* slot, Handler& handler) {
        constexpr int max_batch = 64;
        int left = max_batch;
        do {
            ring.read_ahead(*slot, max_batch - left);
            deliver(ring, *slot, handler);
            // A long payload may be one of a stream in each direction, which should take turns.
            if (slot->bytes > common_payload / 2) left = 1;
            release(ring, *slot);
        } while (--left > 0 && handler.expects_more() && (slot = ring.oldest()) != nullptr);
        notify_room();
    }

    [[gnu::always_inline]] void release(Consumer& ring, const RingSlot& slot) {
        if (std::byte* reply_buffer = slot.reply_buffer()) reply_buffers_[slot.sender].add(reply_buffer);
        ring.release(slot);
    }

    void notify_room() {
        if (oversubscribed_) {
            rings_.front().rewind();
            std::atomic_thread_fence(std::memory_order_seq_cst);
        }
        if (control_.room_wanted.load(std::memory_order_relaxed) != 0) wake_room_waiters();
    }

    template <class Handler>
    [[gnu::always_inline]] void deliver(const Consumer& ring, const RingSlot& slot, Handler& handler) {
        if (slot.sender < opener_sender) {
            handler.on_frame({job_, ranks_[slot.sender]}, slot.header, ring.payload(slot));
        } else if (slot.sender == opener_sender) {
            open_pair_ring(static_cast<int>(slot.header.first));
        }
    }

    [[nodiscard]] std::optional<int> local_rank_of(ProcessId process) const;
    void open_pair_ring(int index);
    [[gnu::noinline]] bool help_reader();
    void wake_room_waiters();

    std::uint32_t job_;
    std::vector<int> ranks_;
    /// Among `ranks_`, which is how the segment counts them.
    int local_rank_;
    Segment segment_;
    SegmentLayout layout_;
    RankControl& control_;
    std::shared_ptr<BlockPool> block_pool_;
    bool oversubscribed_ = false;
    HomeCore home_;
    /// For each rank, unless the host is crowded.
    std::vector<ReplyBuffers> reply_buffers_;
    std::uint32_t arm_count_ = 0;
    std::size_t open_rings_ = 1;
    /// The inbox, and then the lanes.
    std::array<Consumer, 1 + Geometry::max_pair_rings> rings_;
};

}  // namespace weir::transport::shm
