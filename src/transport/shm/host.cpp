#include "transport/shm/host.hpp"

#include <sched.h>
#include <unistd.h>

#include <bit>
#include <cinttypes>
#include <cstdio>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "transport/shm/ring_channel.hpp"

namespace weir::transport::shm {
namespace {

/// The number changes with the segment's layout or the protocol, so that ranks of unlike releases refuse each other.
constexpr std::string_view segment_key = "weir-segment-1";
constexpr int most_ranks = 32768;
/// Much longer than a processor keeps a store to itself.
constexpr os::Nanoseconds stores_settle = 5 * os::microsecond;

Segment lead(bootstrap::Launcher& launcher, const Settings& settings) {
    const int ranks = launcher.size();
    if (ranks > most_ranks)
        fail(ErrorClass::other, "{} ranks are more than the {} that one host takes", ranks, most_ranks);
    const Geometry geometry = Geometry::choose(ranks, settings.memory, limits::address_space());
    const Count bytes = Layout::total_bytes(geometry);
    Segment segment = ranks == 1 ? Segment::unshared(bytes) : Segment::create(bytes);
    Preamble& preamble = Layout(segment.base(), geometry).preamble();
    preamble.identity = os::random_word();
    preamble.geometry = geometry;
    preamble.cores_by_setting = settings.cores.value_or(0);
    preamble.cores_by_quota = limits::core_quota().value_or(0);
    launcher.put(segment_key, text("{}:{}", segment.id(), preamble.identity));
    launcher.fence();
    return segment;
}

Segment follow(bootstrap::Launcher& launcher) {
    launcher.fence();
    const std::string address = launcher.get(segment_key);
    int id = 0;
    std::uint64_t identity = 0;
    if (std::sscanf(address.c_str(), "%d:%" SCNu64, &id, &identity) != 2) {
        fail(ErrorClass::other, "the launcher gave \"{}\" as the address of rank 0's shared memory", address);
    }
    Segment segment = Segment::attach(id);
    if (reinterpret_cast<const Preamble*>(segment.base())->identity != identity) {
        throw Error(ErrorClass::other, "this rank does not share memory with rank 0",
                    "start all ranks on one host, as one user and in one IPC namespace");
    }
    return segment;
}

void add_own_cores(Preamble& preamble) {
    std::array<std::uint64_t, std::tuple_size_v<decltype(preamble.usable_cores)>> mask{};
    if (sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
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

}  // namespace

Host::Host(bootstrap::Launcher& launcher, const Settings& settings, std::uint64_t greeting)
    : rank_(launcher.rank()),
      segment_(rank_ == 0 ? lead(launcher, settings) : follow(launcher)),
      layout_(segment_.base(), reinterpret_cast<const Preamble*>(segment_.base())->geometry),
      doorbell_(layout_.doorbell(rank_)),
      inbox_(layout_.inbox(rank_)) {
    doorbell_.pid = getpid();
    doorbell_.greeting = greeting;
    add_own_cores(layout_.preamble());
    launcher.fence();
    crowded_ = layout_.geometry().ranks > usable_cores(layout_.preamble());
}

std::unique_ptr<Channel> Host::connect(ProcessId process) {
    return std::make_unique<RingChannel>(layout_, rank_, process.rank, crowded_);
}

bool Host::poll_past_gaps(FrameHandler& handler) {
    Slot* slot = inbox_.earliest_published(handed_over);
    if (slot == nullptr) return false;
    hand_over(inbox_, *slot, handler);
    slot->sender = handed_over;
    return true;
}

std::uint32_t Host::arm() {
    // Each arming has a value of its own, or one thread's could hide the wake-up of another that is about to sleep.
    std::uint32_t armed = doorbell_.asleep.load();
    if (armed == 0) doorbell_.asleep.store(armed = (armings_ += 2) + 1);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const os::Nanoseconds settled = os::now() + stores_settle; !crowded_ && os::now() < settled;) os::relax();
    return armed;
}

void Host::sleep(std::uint32_t armed, os::Nanoseconds timeout) { os::sleep_on(doorbell_.asleep, armed, timeout); }

void Host::wake() { doorbell_.ring(); }

void Host::wake_room_waiters() {
    doorbell_.room_wanted.store(0);
    const auto words = layout_.room_waiters(rank_);
    for (std::size_t word = 0; word < words.size(); ++word) {
        for (std::uint64_t bits = words[word].exchange(0); bits != 0; bits &= bits - 1) {
            layout_.doorbell(static_cast<int>(word) * 64 + std::countr_zero(bits)).ring();
        }
    }
}

}  // namespace weir::transport::shm
