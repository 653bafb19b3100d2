#include "transport/shm/host.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "transport/shm/attach.hpp"
#include "transport/shm/ring_channel.hpp"

namespace weir::transport::shm {
namespace {

constexpr int most_ranks = 32768;
/// Much longer than a processor keeps a store to itself.
constexpr os::Nanoseconds stores_settle = 5 * os::microsecond;

void add_cores_of(pid_t process, Preamble& preamble) {
    std::array<std::uint64_t, std::tuple_size_v<decltype(preamble.usable_cores)>> mask{};
    if (sched_getaffinity(process, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0 && process == 0) {
        fail_system("sched_getaffinity");
    }
    for (std::size_t word = 0; word < mask.size(); ++word) {
        if (mask[word] != 0) preamble.usable_cores[word].fetch_or(mask[word]);
    }
}

int usable_cores(const Preamble& preamble) {
    if (preamble.cores_by_setting > 0) return preamble.cores_by_setting;
    int cores = 0;
    for (const auto& word : preamble.usable_cores) cores += std::popcount(word.load());
    return preamble.cores_by_quota > 0 ? std::min(cores, preamble.cores_by_quota) : cores;
}

/// On AMD's processors a store is far slower while another core's level 2 cache still holds the line, so a lap of a
/// lane should outlast that cache. Elsewhere a lane does best if it stays there.
Count cache_to_outlast() {
#if defined(__x86_64__)
    if (__builtin_cpu_is("amd")) return limits::cache(2).value_or(0);
#endif
    return 0;
}

}  // namespace

Segment Host::lead(int ranks, const Settings& settings, std::uint64_t identity) {
    if (ranks > most_ranks)
        fail(ErrorClass::other, "{} ranks are more than the {} that one host takes", ranks, most_ranks);
    const Geometry geometry = Geometry::choose(ranks, settings.memory, limits::address_space(), cache_to_outlast());
    const Count bytes = Layout::total_bytes(geometry);
    Segment segment = ranks == 1 ? Segment::unshared(bytes) : Segment::create(bytes);
    Preamble& preamble = Layout(segment.base(), geometry).preamble();
    preamble.identity = identity;
    preamble.geometry = geometry;
    preamble.cores_by_setting = settings.cores.value_or(0);
    preamble.cores_by_quota = limits::core_quota().value_or(0);
    return segment;
}

std::optional<Segment> Host::follow(int id, std::uint64_t identity) {
    try {
        Segment segment = Segment::attach(id);
        if (reinterpret_cast<const Preamble*>(segment.base())->identity == identity) return segment;
    } catch (const Error& error) {
        if (error.error_class() == ErrorClass::no_mem) throw;
    }
    return std::nullopt;
}

Host::Host(Segment segment, std::vector<int> ranks, ProcessId self, std::uint64_t greeting)
    : job_(self.job),
      ranks_(std::move(ranks)),
      place_(static_cast<int>(std::lower_bound(ranks_.begin(), ranks_.end(), self.rank) - ranks_.begin())),
      segment_(std::move(segment)),
      layout_(segment_.base(), reinterpret_cast<const Preamble*>(segment_.base())->geometry),
      doorbell_(layout_.doorbell(place_)),
      commons_(std::make_shared<Commons>(layout_.commons())),
      rings_{Consumer(layout_.inbox(place_))} {
    doorbell_.pid = getpid();
    doorbell_.greeting = greeting;
    add_cores_of(0, layout_.preamble());
    ++layout_.preamble().attached;
}

void Host::count_company(int running) {
    // The cores of ranks that are apart are not known, but the launcher bound them within its own.
    if (attached() == 1 && running > 1) add_cores_of(getppid(), layout_.preamble());
    const int cores = usable_cores(layout_.preamble());
    crowded_ = running > cores;
    if (!crowded_) shuttles_.resize(ranks_.size());
    if (crowded_ && running == std::ssize(ranks_)) home_ = HomeCore(place_, running, cores);
}

std::optional<Depot> Host::depot() const {
    if (commons_->lot_bytes() == 0) return std::nullopt;
    return Depot(*commons_, static_cast<double>(place_) / static_cast<double>(ranks_.size()));
}

void Host::drift_home(os::Nanoseconds now) {
    constexpr os::Nanoseconds between_looks = os::millisecond;
    constexpr os::Nanoseconds lately = 10 * os::millisecond;
    if (!home_.exists() || now - doorbell_.yielded_at.load(std::memory_order_relaxed) < between_looks) return;
    doorbell_.yielded_at.store(now, std::memory_order_relaxed);
    if (!home_.is_elsewhere()) return;
    for (int place = 0; place < std::ssize(ranks_); ++place) {
        const Doorbell& other = layout_.doorbell(place);
        if (other.asleep != 0 || now - other.yielded_at > lately) return;
    }
    home_.go_there();
}

std::optional<int> Host::place_of(ProcessId process) const {
    const auto found = std::lower_bound(ranks_.begin(), ranks_.end(), process.rank);
    if (process.job != job_ || found == ranks_.end() || *found != process.rank) return std::nullopt;
    const auto place = static_cast<int>(found - ranks_.begin());
    return layout_.doorbell(place).pid != 0 ? std::optional(place) : std::nullopt;
}

std::unique_ptr<Channel> Host::connect(ProcessId process) {
    const std::optional<int> place = place_of(process);
    if (!place) return nullptr;
    return std::make_unique<RingChannel>(layout_, place_, *place, crowded_ ? nullptr : &shuttles_[*place]);
}

void Host::open_lane(int lane) {
    Ring ring = layout_.lane(place_, lane);
    ring.map_slots();
    rings_[open_rings_++] = Consumer(ring);
}

bool Host::help_reader() {
    Doorbell& reader = layout_.doorbell(static_cast<int>(doorbell_.inviter.exchange(0)) - 1);
    return can_write_across() && reader.joint_read.help(place_, reader.pid) > 0;
}

bool Host::poll_past_gaps(FrameHandler& handler) {
    Slot* slot = rings_.front().earliest_published(handed_over);
    if (slot == nullptr) return false;
    hand_over(rings_.front(), *slot, handler);
    slot->sender = handed_over;
    return true;
}

std::uint32_t Host::arm(FunctionRef<void()> ask_for_room) {
    // Each arming has a value of its own, or one thread's could hide the wake-up of another that is about to sleep.
    std::uint32_t armed = doorbell_.asleep.load();
    if (armed == 0) doorbell_.asleep.store(armed = (armings_ += 2) + 1);
    // Not sooner, or a consumer could answer a request for room with a ring that wakes nobody.
    ask_for_room();
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const os::Nanoseconds settled = os::now() + stores_settle; !crowded_ && os::now() < settled;) os::relax();
    return armed;
}

void Host::sleep(std::uint32_t armed, os::Nanoseconds timeout) { os::sleep_on(doorbell_.asleep, armed, timeout); }

void Host::disarm() {
    if (doorbell_.asleep.exchange(0) != 0) os::wake_all(doorbell_.asleep);
}

void Host::wake() { doorbell_.ring(); }

void Host::wake(ProcessId process) {
    if (const std::optional<int> place = place_of(process)) layout_.doorbell(*place).ring();
}

void Host::wake_room_waiters() {
    doorbell_.room_wanted.store(0);
    const auto words = layout_.room_waiters(place_);
    for (std::size_t word = 0; word < words.size(); ++word) {
        for (std::uint64_t bits = words[word].exchange(0); bits != 0; bits &= bits - 1) {
            layout_.doorbell(static_cast<int>(word) * 64 + std::countr_zero(bits)).ring();
        }
    }
}

}  // namespace weir::transport::shm
