#include "p2p/wait_loop.hpp"

#include <algorithm>
#include <tuple>

#include "p2p/acquaintance.hpp"
#include "transport/guests.hpp"

namespace weir::p2p {
namespace {

/// Longer than a context switch, so that threads which talk to each other come to run at the same time.
constexpr os::Nanoseconds shortest_spin = 5 * os::microsecond;
constexpr os::Nanoseconds longest_spin = 100 * os::microsecond;
/// Waking costs the sender a system call and the sleeper tens of microseconds, which this makes a small share.
constexpr os::Nanoseconds before_sleep = 2 * os::millisecond;
/// A sender that is inside MPI answers sooner than this.
constexpr os::Nanoseconds before_pull = 200 * os::microsecond;
constexpr os::Nanoseconds before_census = os::millisecond;
constexpr os::Nanoseconds time_slice = os::millisecond;
constexpr os::Nanoseconds longest_yielding = 50 * os::millisecond;
constexpr int yields_under_suspicion = 16;
constexpr os::Nanoseconds shortest_sleep = 10 * os::millisecond;
constexpr os::Nanoseconds longest_sleep = os::second;
/// A bound on one poll, so that a flood cannot hold a nonblocking call.
constexpr int most_steps_per_poll = 256;
constexpr unsigned busy_turns_per_relief = 64;

}  // namespace

bool WaitLoop::run_tasks() {
    while (Task* task = tasks_.pop_front()) {
        // A task may run the user's code, during which the rank is not blocked.
        const auto not_blocked = [] { return true; };
        const Wait running(standstill_, not_blocked, nothing_awaited);
        task->run();
    }
    return true;
}

void WaitLoop::on_part(ProcessId from, transport::Header header, std::span<const std::byte> part) {
    protocol_.receiver.on_body(protocol_.peers[from], wire::envelope_of(header).context, part);
    protocol_.peers.traffic.count_local_progress();
}

std::span<std::byte> WaitLoop::place_for(ProcessId from, transport::Header header) {
    return protocol_.receiver.place_for(protocol_.peers[from], wire::envelope_of(header).context);
}

void WaitLoop::on_lost(ProcessId process, std::string_view cause) {
    if (process.job == router_.self().job) protocol_.peers.witness.on_process_lost(router_.self(), process, cause);
    const bool in_good_order = router_.guests(transport::Reach::host).note_departure(process);
    if (!in_good_order && Acquaintance::exists(process.job))
        protocol_.peers.witness.on_process_lost(router_.self(), process, cause);
    protocol_.on_departure(protocol_.peers[process]);
}

void WaitLoop::serve_in_background() {
    // A thread that waits does the work sooner, and senders need not wake this one.
    const bool needed = standstill_.waits.empty();
    if (needed && relief_.deferred != nullptr) {
        IdleTurn turn{nothing_awaited, os::now()};
        relief_.deferred->on_turn(turn);
    }
    if (needed && !step()) return sleep([] { return false; }, shortest_sleep);
    wake_sleepers();
    const Call::Pause pause;
    if (!needed) os::sleep_for(os::millisecond);
}

void WaitLoop::drain() {
    router_.poll_all_next();
    for (int steps = 0; steps < most_steps_per_poll && router_.poll(*this);) ++steps;
    settle();
}

void WaitLoop::serve(bool may_yield) {
    router_.poll_all_next();
    int steps = 0;
    while (steps < most_steps_per_poll && step()) ++steps;
    if (may_yield) relieve_in_poll(nothing_awaited);
    if (steps > 0) return wake_sleepers();
    if (!may_yield || !(router_.crowded() || Call::threaded())) return;
    const Call::Pause pause;
    os::yield();
}

bool WaitLoop::poll(Awaited awaited) {
    router_.poll_all_next();
    int steps = 0;
    while (steps < most_steps_per_poll && step()) ++steps;
    relieve_in_poll(awaited);
    if (steps > 0) {
        wake_sleepers();
        return steps == most_steps_per_poll;
    }

    const os::Nanoseconds now = os::now();
    const os::Nanoseconds quiet = quiet_time(now);
    if (help_along(quiet)) return false;
    if (quiet >= before_census) {
        const auto never = [] { return false; };
        Wait polling(standstill_, never, awaited, /*polls=*/true);
        standstill_.take_part(polling, now, quiet_since_);
    }
    if (router_.crowded() || (Call::threaded() && quiet >= longest_spin)) {
        const Call::Pause pause;
        os::yield();
    }
    return false;
}

void WaitLoop::relieve_in_poll(Awaited awaited) {
    if (!relief_.wants_turns()) return;
    IdleTurn turn{awaited, os::now()};
    relief_.on_turn(turn);
    if (!protocol_.peers.busy.empty()) settle();
}

/// Returns how long the thread may sleep.
os::Nanoseconds WaitLoop::relieve(Wait& wait, os::Nanoseconds now) {
    if (wait.began == 0) wait.began = now;
    IdleTurn turn{wait.awaited, now, wait.began, standstill_.waits.size() == 1};
    standstill_.look_for_finalized_partner(wait, turn);
    relief_.on_turn(turn);
    if (!protocol_.peers.busy.empty()) settle();
    return turn.next_turn_in;
}

/// After a context switch every page and branch is cold, so the first yields read no clock and keep no record. Some
/// waits still do, or a process that keeps the core would go unnoticed. True if the wait has ended.
bool WaitLoop::wait_briefly(FunctionRef<bool()> done) {
    constexpr int most_yields = 4;
    constexpr unsigned waits_per_timed_one = 8;
    if (spin_if_it_pays(done)) return true;
    const bool plain = !Call::threaded() && Call::watched_calls() == 0;
    if (!router_.crowded() || !plain || suspicion_ > 0 || ++brief_waits_ % waits_per_timed_one == 0) return false;
    for (int yields = 0, turns = 0; !done();) {
        if (++turns > most_unrecorded_turns) return false;
        if (step()) continue;
        if (++yields > most_yields) return false;
        os::yield();
    }
    return true;
}

/// A short spin, for a rank that shares its core or its lock. True if that ended the wait.
bool WaitLoop::spin_if_it_pays(FunctionRef<bool()> done) {
    constexpr int most_luck = 4;
    constexpr int waits_between_tries = 16;
    if (spins_freely() || router_.networked() || !standstill_.waits.empty()) return false;
    const bool gambles = router_.crowded();
    // On a crowded host it pays only while the awaited rank happens to be running on another core.
    const int patience = gambles && luck_ < 0 ? 1 : turns_per_look();
    int idle_turns = 0;
    for (int turn = 0; turn < most_steps_per_poll + patience && idle_turns < patience && !done(); ++turn) {
        if (!step()) ++idle_turns;
    }
    wake_sleepers();
    const bool ended = done();
    if (gambles && idle_turns > 0) {
        luck_ = ended || luck_ < 0 ? std::min(luck_ + 1, most_luck) : luck_ > 1 ? luck_ - 2 : -waits_between_tries;
    }
    return ended;
}

void WaitLoop::wait_long(FunctionRef<bool()> done, Awaited awaited) {
    Wait waiting(standstill_, done, awaited);
    const Traffic& traffic = protocol_.peers.traffic;
    std::uint64_t frames_seen = traffic.frames();
    std::optional<os::Nanoseconds> idle_since;
    bool quiet_is_known = false;
    int yields = 0;

    for (unsigned busy_turns = 0; !done();) {
        if (step()) {
            if (++busy_turns % busy_turns_per_relief == 0 && !done()) std::ignore = relieve(waiting, os::now());
            wake_sleepers();
            const Call::Pause others_get_a_turn;
            continue;
        }
        const os::Nanoseconds now = os::now();
        // What the program did before this call was no waiting.
        if (!std::exchange(quiet_is_known, true) && standstill_.waits.size() == 1) quiet_since_ = now;
        if (std::exchange(frames_seen, traffic.frames()) != traffic.frames() || !idle_since) {
            if (idle_since) adapt_spin(std::exchange(yields, 0));
            idle_since = now;
        }
        const os::Nanoseconds quiet = quiet_time(now);
        const os::Nanoseconds most_sleep = relieve(waiting, now);
        if (help_along(quiet) || traffic.frames() != frames_seen || !tasks_.empty()) continue;
        if (quiet >= before_census || standstill_.finishing) {
            standstill_.take_part(waiting, now, quiet_since_);
            if (traffic.frames() != frames_seen || !protocol_.peers.busy.empty()) settle();
            if (done()) break;
        }

        const os::Nanoseconds idle = now - *idle_since;
        if (idle < spin_time_) {
            spin(done);
            continue;
        }
        if (idle < std::min(before_sleep + round_of_turns(router_), longest_yielding) && now >= yield_again_at_) {
            yield(now);
        } else {
            sleep(done, std::min(most_sleep, std::clamp(quiet / 4, shortest_sleep, longest_sleep)));
        }
        ++yields;
    }
    if (idle_since) adapt_spin(yields);
}

void WaitLoop::spin(FunctionRef<bool()> done) {
    if (Call::threaded()) {
        const Call::Pause pause;
        return os::relax();
    }
    for (int turn = 0; turn < turns_per_look() && !done(); ++turn) {
        if (step()) return;
    }
}

os::Nanoseconds WaitLoop::round_of_turns(const transport::Router& router) {
    constexpr os::Nanoseconds turn = 25 * os::microsecond;
    constexpr os::Nanoseconds cold_message = 5 * os::microsecond;
    return router.crowded() ? router.host_ranks() * (turn + router.host_ranks() * cold_message) : 0;
}

/// A process that computes keeps a core that it is given for a whole time slice, whereas a sleeper gets it back as
/// soon as it is woken. So after such yields, the rank sleeps instead for a while.
void WaitLoop::yield(os::Nanoseconds now) {
    if (!Call::threaded()) router_.drift_home(now);
    {
        const Call::Pause pause;
        os::yield();
    }
    const os::Nanoseconds back = os::now();
    if (back - now <= time_slice + round_of_turns(router_)) {
        suspicion_ = std::max(0, suspicion_ - 1);
        return;
    }
    // A lone slow yield may be the hypervisor's doing, so it takes a second one soon after.
    if (std::exchange(suspicion_, yields_under_suspicion) == 0) return;
    yield_again_at_ = back + std::min(20 * (back - now), longest_sleep);
}

/// If a frame comes right after the first yields, its sender was probably waiting for this very core: other jobs
/// share the machine. Spinning only delays that sender.
void WaitLoop::adapt_spin(int yields) {
    if (router_.crowded()) return;
    const bool needed_the_core = yields == 1 || yields == 2;
    spin_time_ = needed_the_core ? spin_time_ / 2 : 2 * spin_time_ + 10 * os::microsecond;
    spin_time_ = std::clamp(spin_time_, shortest_spin, longest_spin);
}

os::Nanoseconds WaitLoop::quiet_time(os::Nanoseconds now) {
    const std::uint64_t progress = protocol_.peers.traffic.progress();
    if (std::exchange(progress_seen_, progress) != progress) quiet_since_ = now;
    return now - quiet_since_;
}

/// What an idle rank can do without its peers, by how long it has been idle. True if that led to anything.
bool WaitLoop::help_along(os::Nanoseconds quiet) {
    if (quiet < before_pull) return false;
    const bool found = router_.poll_past_gaps(*this) || protocol_.receiver.pull_from_absent_senders();
    if (!found) return false;
    settle();
    return true;
}

void WaitLoop::sleep(FunctionRef<bool()> done, os::Nanoseconds most) {
    auto& blocked = protocol_.peers.blocked;
    const std::uint32_t armed = router_.arm([&] {
        for (Peer* peer = blocked.front(); peer != nullptr; peer = blocked.after(*peer)) peer->channel->wake_on_room();
    });
    router_.poll_all_next();
    if (step() || router_.poll_past_gaps(*this)) return wake_sleepers();
    if (done()) return;

    struct Sleeper {
        int& count;
        ~Sleeper() { --count; }
    } const sleeper{++sleepers_};
    router_.sleep(armed, most);
}

}  // namespace weir::p2p
