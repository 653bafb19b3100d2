#pragma once

#include <memory>

#include "bindings/arguments.hpp"
#include "p2p/engine.hpp"
#include "p2p/runtime.hpp"

// What all point-to-point calls share: how their arguments become messages, and how requests are handed out.

namespace weir::calls {

using p2p::SendMode;

/// What a receive or a probe gives for MPI_PROC_NULL.
inline constexpr p2p::Receipt from_nobody{.source = proc_null};

inline p2p::Outgoing outgoing(const datatype::Buffer& data, int dest, int tag, const comm::Communicator& comm,
                              SendMode mode = SendMode::standard) {
    return {&comm.peer(dest), {comm.context(), comm.rank(), tag}, data, mode, /*from_program=*/true};
}

inline p2p::Selector selector(int source, int tag, const comm::Communicator& comm) {
    return {source == p2p::any_source ? nullptr : &comm.peer(source), {comm.context(), source, tag}};
}

inline p2p::Incoming incoming(const datatype::Buffer& space, int source, int tag, const comm::Communicator& comm) {
    return {selector(source, tag, comm), space};
}

/// A send to or a receive from MPI_PROC_NULL, which is done as soon as it starts.
class NullTransfer final : public p2p::Request {
public:
    void start() override {}
    void collect(p2p::Receipt& receipt) override { receipt = from_nobody; }
    [[nodiscard]] std::string describe() const override { return "MPI_PROC_NULL"; }
};

/// Starts a nonblocking operation and gives the user its handle. `owner` hears of its failure, and may be null.
template <class Derived>
[[gnu::always_inline]] inline void launch(std::unique_ptr<Derived> request, Counted* owner, RequestSlot slot) {
    request->owner = owner;
    request->active = true;
    request->start();
    slot.set(std::move(request));
}

/// Gives the user the handle of a persistent operation.
inline void keep_for_start(std::unique_ptr<p2p::Request> request, comm::Communicator& comm, RequestSlot slot) {
    request->owner = &comm;
    request->persistent = true;
    slot.set(std::move(request));
}

/// Runs `receive(receipt)`, and stores the status even if it throws, as it does for a truncated message.
template <class Receive>
[[gnu::always_inline]] inline void fill_status(StatusSlot status, const Receive& receive) {
    p2p::Receipt receipt;
    try {
        receive(receipt);
    } catch (...) {
        status.set(receipt);
        throw;
    }
    status.set(receipt);
}

/// Runs `action()`, and sends its failure to the handler of the request's own communicator.
template <class Action>
[[gnu::always_inline]] inline void on_behalf_of(const p2p::Request& request, const Action& action) {
    try {
        action();
    } catch (Failure& failure) {
        if (!failure.owner) failure.owner = request.owner;
        throw;
    } catch (const Error& error) {
        throw Failure(error, request.owner);
    } catch (const std::bad_alloc&) {
        throw Failure(p2p::this_process.out_of_memory(), request.owner);
    }
}

/// Stores the status of a request that is done, and throws a Failure if it ended with one.
[[gnu::always_inline]] inline void collect(p2p::Request& request, StatusSlot status) {
    on_behalf_of(request, [&] { fill_status(status, [&](p2p::Receipt& receipt) { request.collect(receipt); }); });
}

}  // namespace weir::calls
