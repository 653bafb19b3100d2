#pragma once

#include "base/os/os.hpp"
#include "p2p/protocol/peer_table.hpp"

namespace weir::p2p {

/// Finds the moments at which the whole job stands still, and tells every rank what to do about it.
///
/// Rank 0 sends an order down a tree, and tallies come back up. A rank takes part only while it is idle inside MPI.
/// If two waves in a row find every rank blocked, and the same number of frames sent as received, nothing can happen
/// any more. Where a rank polls or has other threads that is no proof, and a long standstill gets a warning.
class TerminationDetector {
public:
    struct Tally {
        enum Flag : std::uint32_t {
            /// It is not in MPI_Finalize.
            working = 1,
            /// It polls, or has another thread that could call MPI.
            uncertain = 2,
            /// It computes between its polls, or in another thread.
            computing = 4,
            /// It could help a blocked rank to go on: within its budget, or by growing that.
            can_unblock = 8,
            can_grow = 16,
            /// It waits for a rank that is in MPI_Finalize.
            partner_finalized = 32,
            /// It is tied to another job, which may be what it waits for.
            external = 64,
            /// It has something to tell at the end of the job.
            has_state = 128,
            finalizing = 256,
        };

        Traffic traffic;
        std::uint32_t flags = 0;
        /// Of the collectives that ranks wait for, the one that has drawn the highest lot. Zero means that there is
        /// none.
        std::uint32_t priority = 0;
        Envelope collective;
    };

    enum class Command : std::uint32_t { count, unblock, admit, grow, report_state, finish };

    struct Wave {
        Command command = Command::count;
        /// For `report_state`.
        ReportReason reason = ReportReason::deadlock;
        /// Whether an earlier wave has found a rank in MPI_Finalize.
        std::uint32_t any_finalizing = 0;
        std::uint32_t unused = 0;
        /// For `unblock` and `admit`: the collective of the tally.
        Envelope collective;
    };

    /// The rank that takes part.
    class Participant {
    public:
        /// Its state, apart from its traffic.
        [[nodiscard]] virtual std::uint32_t flags() = 0;
        /// A message of the one nonblocking collective that it waits or polls for, if it does.
        [[nodiscard]] virtual std::optional<Envelope> awaited_collective() = 0;
        virtual void execute(const Wave& wave) = 0;
        /// As the Observer's.
        [[nodiscard]] virtual std::string rank_state(ReportReason reason) = 0;

    protected:
        ~Participant() = default;
    };

    /// A standstill with no proof is reported after `warn_after`, unless that is zero.
    TerminationDetector(PeerTable& peers, ProcessId self, int ranks, os::Nanoseconds warn_after);

    void on_frame(wire::FrameKind kind, std::span<const std::byte> payload);

    /// Takes part, at a moment when the rank has had nothing to do since `quiet_since`.
    void step(Participant& participant, os::Nanoseconds now, os::Nanoseconds quiet_since, bool finalizing);

    /// Whether every rank is in MPI_Finalize, and no frame is left.
    [[nodiscard]] bool finished() const { return finished_; }
    [[nodiscard]] bool any_rank_finalizing() const { return any_finalizing_; }

private:
    void begin_wave(const Wave& wave);
    bool forward();
    [[nodiscard]] std::optional<Wave> decide(const Tally& total, Command last, os::Nanoseconds now);
    [[nodiscard]] std::optional<Wave> warning_for(const Tally& total, bool moved, os::Nanoseconds now);
    bool send_states_up();
    bool send_to(int rank, wire::FrameKind kind, std::span<const std::byte> payload);

    PeerTable& peers_;
    ProcessId self_;
    int first_child_;
    int children_;

    // The wave that is passing.
    std::optional<Wave> wave_;
    int children_sent_ = 0;
    int children_done_ = 0;
    bool executed_ = false;
    bool finished_ = false;
    bool any_finalizing_ = false;
    Tally subtree_;
    /// Of this rank and those below it, and how much of them has gone up.
    std::string states_;
    std::size_t states_sent_ = 0;
    /// An order holds only for the standstill that was counted.
    std::uint64_t progress_when_counted_ = 0;

    // Rank 0's memory.
    std::optional<Tally> previous_;
    os::Nanoseconds last_wave_ = 0;
    bool finalized_reported_ = false;
    os::Nanoseconds warn_after_;
    os::Nanoseconds still_for_ = 0;
    /// Since anything last moved.
    bool reported_ = false;
};

}  // namespace weir::p2p
