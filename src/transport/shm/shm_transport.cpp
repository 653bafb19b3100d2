#include "transport/shm/shm_transport.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/core/error.hpp"
#include "base/os/limits.hpp"
#include "transport/shm/queue/ring_channel.hpp"
#include "transport/shm/single_copy/cma.hpp"

namespace weir::transport::shm {
namespace {

constexpr int max_ranks = 32768;
/// Much longer than a store stays in a processor's store buffer.
constexpr os::Nanoseconds store_settle_time = 5 * os::microsecond;

void add_cores(const cpu::CpuSet& mask, SegmentHeader& header) {
    for (std::size_t word = 0; word < mask.words.size(); ++word) {
        if (mask.words[word] != 0) header.usable_cores[word].fetch_or(mask.words[word]);
    }
}

int usable_cores(const SegmentHeader& header) {
    if (header.cores_by_setting > 0) return header.cores_by_setting;
    int cores = 0;
    for (const auto& word : header.usable_cores) cores += std::popcount(word.load());
    return header.cores_by_quota > 0 ? std::min(cores, header.cores_by_quota) : cores;
}

/// On AMD's processors a store is far slower while another core's level 2 cache still holds the line, so a pair ring
/// should be too long to stay there for a lap. On other processors a pair ring does best if it stays in that cache.
Count l2_to_outgrow() {
#if defined(__x86_64__)
    if (__builtin_cpu_is("amd")) return cpu::cache_size(2).value_or(0);
#endif
    return 0;
}

}  // namespace

Segment ShmTransport::create_segment(int ranks, const Settings& settings, std::uint64_t identity) {
    if (ranks > max_ranks)
        fail(ErrorClass::other, "{} ranks are more than the {} that one host takes", ranks, max_ranks);
    const Geometry geometry = Geometry::choose(ranks, settings.memory, limits::address_space(), l2_to_outgrow());
    const Count bytes = SegmentLayout::total_bytes(geometry);
    Segment segment = ranks == 1 ? Segment::unshared(bytes) : Segment::create(bytes);
    SegmentHeader& header = SegmentLayout(segment.base(), geometry).header();
    header.identity = identity;
    header.geometry = geometry;
    header.cores_by_setting = settings.cores.value_or(0);
    header.cores_by_quota = limits::core_quota().value_or(0);
    return segment;
}

std::optional<Segment> ShmTransport::open_segment(int id, std::uint64_t identity) {
    try {
        Segment segment = Segment::open(id);
        if (reinterpret_cast<const SegmentHeader*>(segment.base())->identity == identity) return segment;
    } catch (const Error& error) {
        if (error.error_class() == ErrorClass::no_mem) throw;
    }
    return std::nullopt;
}

ShmTransport::ShmTransport(Segment segment, std::vector<int> ranks, ProcessId self, std::uint64_t initial_credit)
    : job_(self.job),
      ranks_(std::move(ranks)),
      local_rank_(static_cast<int>(std::lower_bound(ranks_.begin(), ranks_.end(), self.rank) - ranks_.begin())),
      segment_(std::move(segment)),
      layout_(segment_.base(), reinterpret_cast<const SegmentHeader*>(segment_.base())->geometry),
      control_(layout_.control(local_rank_)),
      block_pool_(std::make_shared<BlockPool>(layout_.block_pool())),
      rings_{Consumer(layout_.inbox(local_rank_))} {
    control_.pid = getpid();
    control_.initial_credit = initial_credit;
    add_cores(cpu::CpuSet::own(), layout_.header());
    ++layout_.header().joined;
}

void ShmTransport::detect_oversubscription(int running) {
    // The masks of ranks that share no segment are unknown, but the launcher bound those ranks within its own mask.
    if (joined() == 1 && running > 1) add_cores(cpu::CpuSet::of(getppid()).value_or(cpu::CpuSet{}), layout_.header());
    const int cores = usable_cores(layout_.header());
    oversubscribed_ = running > cores;
    if (!oversubscribed_) reply_buffers_.resize(ranks_.size());
    if (oversubscribed_ && running == std::ssize(ranks_)) home_ = HomeCore(local_rank_, running, cores);
}

std::optional<StagingPool> ShmTransport::staging_pool() const {
    if (block_pool_->block_bytes() == 0) return std::nullopt;
    return StagingPool(*block_pool_, static_cast<double>(local_rank_) / static_cast<double>(ranks_.size()));
}

void ShmTransport::migrate_to_home_core(os::Nanoseconds now) {
    constexpr os::Nanoseconds check_interval = os::millisecond;
    constexpr os::Nanoseconds recent = 10 * os::millisecond;
    if (!home_.exists() || now - control_.yielded_at.load(std::memory_order_relaxed) < check_interval) return;
    control_.yielded_at.store(now, std::memory_order_relaxed);
    if (!home_.is_off_core()) return;
    for (int local_rank = 0; local_rank < std::ssize(ranks_); ++local_rank) {
        const RankControl& other = layout_.control(local_rank);
        if (other.asleep != 0 || now - other.yielded_at > recent) return;
    }
    home_.migrate();
}

std::optional<int> ShmTransport::local_rank_of(ProcessId process) const {
    const auto found = std::lower_bound(ranks_.begin(), ranks_.end(), process.rank);
    if (process.job != job_ || found == ranks_.end() || *found != process.rank) return std::nullopt;
    const auto local_rank = static_cast<int>(found - ranks_.begin());
    return layout_.control(local_rank).pid != 0 ? std::optional(local_rank) : std::nullopt;
}

std::unique_ptr<Channel> ShmTransport::connect(ProcessId process) {
    const std::optional<int> local_rank = local_rank_of(process);
    if (!local_rank) return nullptr;
    return std::make_unique<RingChannel>(layout_, local_rank_, *local_rank,
                                         oversubscribed_ ? nullptr : &reply_buffers_[*local_rank]);
}

void ShmTransport::open_pair_ring(int index) {
    Ring ring = layout_.pair_ring(local_rank_, index);
    ring.prefault_slots();
    rings_[open_rings_++] = Consumer(ring);
}

bool ShmTransport::help_reader() {
    RankControl& reader = layout_.control(static_cast<int>(control_.help_requester.exchange(0)) - 1);
    return cma_write_allowed() && reader.cma.help(local_rank_, reader.pid) > 0;
}

bool ShmTransport::poll_past_gaps(FrameHandler& handler) {
    RingSlot* slot = rings_.front().earliest_published(sender_id_delivered);
    if (slot == nullptr) return false;
    deliver(rings_.front(), *slot, handler);
    slot->sender = sender_id_delivered;
    return true;
}

std::uint32_t ShmTransport::arm(FunctionRef<void()> ask_for_room) {
    // Each arming stores a new value. Otherwise a second thread's arming could hide a wake-up from the first thread.
    std::uint32_t armed = control_.asleep.load();
    if (armed == 0) control_.asleep.store(armed = (arm_count_ += 2) + 1);
    // This must follow the arming. A consumer that clears `room_wanted` earlier would find nobody asleep to wake.
    ask_for_room();
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const os::Nanoseconds settled = os::now() + store_settle_time; !oversubscribed_ && os::now() < settled;)
        os::cpu_relax();
    return armed;
}

void ShmTransport::disarm() {
    if (control_.asleep.exchange(0) != 0) os::futex_wake_all(control_.asleep);
}

void ShmTransport::wake() { control_.notify(); }

void ShmTransport::wake(ProcessId process) {
    if (const std::optional<int> local_rank = local_rank_of(process)) layout_.control(*local_rank).notify();
}

void ShmTransport::wake_room_waiters() {
    control_.room_wanted.store(0);
    const auto words = layout_.room_waiters(local_rank_);
    for (std::size_t word = 0; word < words.size(); ++word) {
        for (std::uint64_t bits = words[word].exchange(0); bits != 0; bits &= bits - 1) {
            layout_.control(static_cast<int>(word) * 64 + std::countr_zero(bits)).notify();
        }
    }
}

}  // namespace weir::transport::shm
