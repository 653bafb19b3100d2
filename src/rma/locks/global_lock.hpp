#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "rma/locks/bypass_timer.hpp"

namespace weir::rma {

/// Group mutual exclusion over a whole window: at any time it is open either to MPI_Win_lock_all or to exclusive locks.
/// So MPI_Win_lock_all gets all ranks in one step, and no order of taking locks can cross it.
///
/// Each rank has a node, and enters the group whose phase it is without telling anybody. A request for the other group
/// travels up a tree of the nodes. The root announces a drain, each subtree reports when its members have left, and
/// the root announces the other group's phase. During a drain, new requests wait within the root's BypassTimer.
///
/// A node is a state machine that never waits and reads no clock. It works when zeroed, and in shared memory.
class GlobalLock {
public:
    enum class Mode : std::uint8_t { exclusive, all };

    enum class Stage : std::uint8_t {
        open,
        /// The drain begins. Each such notice is answered by one `drained`, whatever stages follow it.
        draining,
        /// The patience has run out, so those that wait at this moment enter, and the drain must be repeated.
        bypassing,
        /// The patience is exhausted, so all may enter until the drain is repeated.
        reopened,
    };

    struct Event {
        /// A phase goes down the tree, and the others go up. An urge asks for the next stage.
        enum class Kind : std::uint8_t { new_stage, drained, advance };

        Kind kind = Kind::new_stage;
        Mode mode = Mode::exclusive;
        Stage stage = Stage::open;
        std::uint8_t unused = 0;
        /// Of an urge: how many phase notices its sender had seen.
        std::uint32_t round = 0;
        os::Nanoseconds delay = 0;
    };

    /// What one step needs and leads to. The notices from one node to another must arrive in order.
    struct Step {
        struct Outgoing {
            int to;
            Event event;
        };

        os::Nanoseconds now = 0;
        std::vector<Outgoing> outgoing;
    };

    void join(int rank, int ranks) {
        rank_ = rank;
        ranks_ = ranks;
    }

    /// The short paths, which lead to no notice. False means that nothing happened.
    [[nodiscard]] bool try_enter(Mode mode);
    [[nodiscard]] bool try_leave();

    /// Gives a ticket for `is_admitted`.
    [[nodiscard]] std::uint64_t enqueue(Mode mode, Step& step);
    [[nodiscard]] bool is_admitted(Mode mode, std::uint64_t ticket) const { return queue_of(mode).turn >= ticket; }
    /// When one that waits for the group is to urge, unless the round changes first.
    [[nodiscard]] std::optional<os::Nanoseconds> deadline_for(Mode mode) const;
    void request_advance(std::uint32_t round, Step& step);
    void leave(Step& step);
    void handle(const Event& event, Step& step);

    /// These two may be read while another process takes a step.
    [[nodiscard]] std::uint32_t round() const { return round_; }
    [[nodiscard]] bool contended() const { return stage_ != Stage::open; }

private:
    struct Queue {
        std::uint64_t turn = 0;
        std::uint32_t waiting = 0;
    };

    [[nodiscard]] const Queue& queue_of(Mode mode) const { return queues_[static_cast<std::size_t>(mode)]; }
    [[nodiscard]] Queue& queue_of(Mode mode) { return queues_[static_cast<std::size_t>(mode)]; }
    [[nodiscard]] Mode other_mode() const { return mode_ == Mode::all ? Mode::exclusive : Mode::all; }
    void broadcast_stage(Mode mode, Stage stage, Step& step);
    void begin_stage(const Event& event, Step& step);
    void report_if_drained(Step& step);
    void count_drained(Step& step);

    int rank_ = 0;
    int ranks_ = 0;
    Mode mode_ = Mode::exclusive;
    std::atomic<Stage> stage_{};
    /// Whether an urge of this round has gone up.
    bool advance_requested_ = false;
    /// Whether the drain waits for this rank's own members.
    bool drain_waits_ = false;
    std::atomic<std::uint32_t> round_{};
    /// The epoch of MPI_Win_lock_all, or the exclusive locks that this rank holds or is taking.
    std::uint32_t holders_ = 0;
    /// Of this rank and its children, how many the drain waits for.
    int undrained_ = 0;
    std::array<Queue, 2> queues_{};
    os::Nanoseconds deadline_ = 0;
    /// Only the root's counts.
    BypassTimer timer_;
};

}  // namespace weir::rma
