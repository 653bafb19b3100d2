#pragma once

#include <algorithm>

#include "base/os/os.hpp"
#include "p2p/envelope.hpp"
#include "p2p/progress/task.hpp"

namespace weir::p2p {

struct Peer;

/// A moment at which a thread waits in a blocking call, or polls. Other messages may be moving all the while.
struct IdleTick {
    Awaited awaited;
    os::Nanoseconds now;
    /// When the blocking call began to wait. Zero for a poll.
    os::Nanoseconds began = 0;
    /// Whether no other thread waits.
    bool only_waiter = true;
    /// How long the thread may sleep before its next tick. The handlers of a tick shorten this time by `tick_within`.
    os::Nanoseconds next_tick_in = os::second;

    [[nodiscard]] bool polls() const { return began == 0; }
    [[nodiscard]] os::Nanoseconds waited() const { return polls() ? 0 : now - began; }
    void tick_within(os::Nanoseconds time) { next_tick_in = std::min(next_tick_in, time); }
};

/// The one process without which a blocking call cannot go on, and the state of the awaited transfer with that process.
/// A WaitTarget points to no request, since Awaited may pass a temporary request to its callback.
struct WaitTarget {
    /// Empty for a poll, and where several processes, or unknown ones, could end the wait.
    [[nodiscard]] static WaitTarget of(const IdleTick& tick);

    Peer* partner = nullptr;
    bool is_send = false;
    /// The transfer is a send that the partner could buffer.
    bool bufferable = false;
    /// Only a new MPI call by the partner could end the transfer.
    bool needs_new_call = false;
    /// The program has a handle to an awaited request, so another thread could cancel that request.
    bool cancellable = false;
    /// Another transfer with the partner would end the wait too.
    bool several_transfers = false;
};

/// Work of a higher layer that waits for memory, and that other ranks may depend on.
class DeferredWork {
public:
    virtual void on_tick(IdleTick& tick) = 0;
    /// Some rank waits for the work that has messages with this context and tag.
    virtual void on_collective_awaited(const Envelope& envelope) = 0;
    /// At a proved standstill: no rank can go on unless some of the deferred work starts.
    virtual void on_standstill(Awaited awaited) = 0;

protected:
    ~DeferredWork() = default;
};

}  // namespace weir::p2p
