#pragma once

#include <memory>
#include <optional>

#include "base/budget.hpp"
#include "base/process_id.hpp"
#include "p2p/receive_request.hpp"
#include "p2p/send_request.hpp"
#include "p2p/task.hpp"

namespace weir::p2p {

struct EngineParts;

/// Point-to-point messaging for this process, and its one wait loop. Every member needs a Call in scope.
class Engine {
public:
    [[nodiscard]] ProcessId self() const;
    [[nodiscard]] bool shares_memory_with(ProcessId process) const;
    /// Whether this host's ranks outnumber the cores that they may use. All of them get the same answer.
    [[nodiscard]] bool crowded() const;
    [[nodiscard]] Budget& budget();

    /// The record of a process, which is made on first use and stays valid until MPI_Finalize.
    [[nodiscard]] Peer& peer(ProcessId process);

    /// Sends a short message at once and with no request. False means that nothing happened.
    [[nodiscard]] bool try_send(const Outgoing& message);
    /// The blocking forms, which allocate nothing. `receive` fills the receipt before it throws for truncation.
    void send(const Outgoing& message);
    void receive(const Incoming& message, Receipt& receipt);

    [[nodiscard]] Receipt probe(const Selector& selector);
    [[nodiscard]] std::optional<Receipt> try_probe(const Selector& selector);
    /// Matched probes. The request holds the message until its `start_claimed`. `try_claim` may give null.
    [[nodiscard]] std::unique_ptr<ReceiveRequest> claim(const Selector& selector, Receipt& receipt);
    [[nodiscard]] std::unique_ptr<ReceiveRequest> try_claim(const Selector& selector, Receipt& receipt);

    void wait(Request& request);
    /// Makes progress until `done` holds: it spins, then yields, then sleeps. `done` should take constant time.
    void wait_until(FunctionRef<bool()> done, Awaited awaited);
    /// One step of progress, for the MPI_Test family.
    void poll(Awaited awaited);

    /// Has the wait loop run the task soon, once however often it is asked.
    void schedule(Task& task);
    void unschedule(Task& task);
    /// Wakes the threads that wait, after a request was completed by something other than the engine.
    void notify();

    /// The runtime sets this while it is acquired.
    EngineParts* parts = nullptr;
};

inline Engine& engine() {
    static constinit Engine the_engine;
    return the_engine;
}

}  // namespace weir::p2p
