#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/call.hpp"
#include "base/core/process_id.hpp"
#include "base/os/os.hpp"
#include "p2p/envelope.hpp"

namespace weir::p2p {

struct Peer;
class ReceiveRequest;
class SendRequest;
class WaitRecord;

/// Why every rank is asked for an account of itself.
enum class ReportReason : std::uint32_t {
    deadlock,
    /// Nothing has moved for long, but that proves nothing.
    long_standstill,
    /// A rank waits for one that is in MPI_Finalize. Other ranks and threads may be at work.
    partner_finalized,
    /// Every rank is in MPI_Finalize.
    end_of_job,
};

/// What an MPI_T tool may ask to hear of. bindings/calls/tool/mpit_events.cpp says what the values of each mean.
enum class Event : std::uint8_t { unexpected_message, send_buffered, budget_grown, peer_added, engine_stopping };
using EventValues = std::array<Count, 3>;

/// The one way from the engine and from calls to the layers above, which know communicators, windows and handles.
/// They explain failures, keep the status page, profile and check the program, and serve MPI_T.
class Observer : public Call::CallObserver {
public:
    /// The engine is complete and has met no peer; and it is about to go.
    virtual void on_start() = 0;
    virtual void on_stop() noexcept = 0;

    enum class Direction : std::uint8_t { from, to };

    /// For Request::describe: the other end of a message, as in "rank 1", and what follows the message's length, as in
    /// " with tag 7 on MPI_COMM_WORLD". `peer` is null for any source.
    struct PeerText {
        std::string peer;
        std::string envelope;
    };
    [[nodiscard]] virtual PeerText describe_peer(Direction direction, const Peer* peer, const Envelope& envelope) = 0;

    /// Only within a watched call.
    virtual void on_wait_begins(WaitRecord& wait) noexcept = 0;
    /// The rank has had nothing to do since `quiet_since`.
    virtual void on_idle(WaitRecord& wait, os::Nanoseconds now, os::Nanoseconds quiet_since) noexcept = 0;
    /// Only for a wait that it has marked as `report_end`.
    virtual void on_wait_ends(WaitRecord& wait) noexcept = 0;

    /// Lines of at most `max_line_bytes` bytes. `wait` is the calling thread's.
    [[nodiscard]] virtual std::string rank_state(ReportReason reason, WaitRecord& wait) = 0;
    static constexpr std::size_t max_line_bytes = 4096;
    /// On rank 0: the lines of all ranks, in any order.
    virtual void on_rank_states(ReportReason reason, std::string_view lines) = 0;

    /// In place of both, where other ranks stay outside MPI: `wait` can never end, since `partner` is in MPI_Finalize.
    virtual void on_partner_finalized(WaitRecord& wait, int partner) = 0;

    /// Only while `observes_sends`. It may give the send a label.
    virtual void on_send(SendRequest& send) = 0;
    /// Whether a message with a label has other types than the receive that it has matched.
    [[nodiscard]] virtual bool types_mismatch(const ReceiveRequest& receive, std::uint64_t label) noexcept = 0;
    [[noreturn]] virtual void fail_type_mismatch(const ReceiveRequest& receive) = 0;

    /// Ends the job, since `lost` cannot be reached, or `self` can reach no more processes.
    [[noreturn]] virtual void on_process_lost(ProcessId self, ProcessId lost, std::string_view cause) = 0;

    /// An event may be raised in the middle of the protocol, so `on_event` only takes a note.
    void raise_event(Event event, Count first, Count second = 0, Count third = 0) noexcept {
        if (follows_events) [[unlikely]]
            on_event(event, {first, second, third});
    }

    /// Set in `on_start`, it leads every send through `on_send`, and has the job end with accounts.
    bool observes_sends = false;
    /// Set while MPI_T is in use.
    bool follows_events = false;

protected:
    virtual void on_event(Event event, const EventValues& values) noexcept = 0;
    ~Observer() = default;
};

}  // namespace weir::p2p
