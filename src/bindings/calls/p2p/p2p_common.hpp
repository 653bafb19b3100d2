#pragma once

#include <memory>

#include "bindings/arguments.hpp"
#include "p2p/engine.hpp"
#include "p2p/process.hpp"

// What all point-to-point calls share: how their arguments become messages, and how requests are handed out.

namespace weir::calls {

using p2p::SendMode;

/// What a receive or a probe gives for MPI_PROC_NULL.
inline constexpr p2p::Status proc_null_status{.source = proc_null};

inline p2p::SendArgs outgoing(const datatype::Buffer& data, int dest, int tag, const comm::Communicator& comm,
                              SendMode mode = SendMode::standard) {
    return {&comm.peer(dest), {comm.context(), comm.rank(), tag}, data, mode, /*from_program=*/true};
}

inline p2p::Selector selector(int source, int tag, const comm::Communicator& comm) {
    return {source == p2p::any_source ? nullptr : &comm.peer(source), {comm.context(), source, tag}};
}

inline p2p::ReceiveArgs incoming(const datatype::Buffer& buffer, int source, int tag, const comm::Communicator& comm) {
    return {selector(source, tag, comm), buffer};
}

/// A send to or a receive from MPI_PROC_NULL, which is done as soon as it starts.
class NullTransfer final : public p2p::Request {
public:
    void start() override {}
    void collect(p2p::Status& result) override { result = proc_null_status; }
    [[nodiscard]] std::string describe() const override { return "MPI_PROC_NULL"; }
};

/// Starts a nonblocking operation and gives the user its handle. `owner` hears of its failure, and may be null.
template <class Derived>
[[gnu::always_inline]] inline void start_and_publish(std::unique_ptr<Derived> request, RefCounted* owner,
                                                     RequestSlot slot) {
    request->owner = owner;
    request->active = true;
    request->start();
    slot.set(std::move(request));
}

/// Gives the user the handle of a persistent operation.
inline void publish_persistent(std::unique_ptr<p2p::Request> request, comm::Communicator& comm, RequestSlot slot) {
    request->owner = &comm;
    request->persistent = true;
    slot.set(std::move(request));
}

/// Runs `receive(result)`, and stores the status even if it throws, as it does for a truncated message.
template <class Receive>
[[gnu::always_inline]] inline void fill_status(StatusSlot status, const Receive& receive) {
    p2p::Status result;
    try {
        receive(result);
    } catch (...) {
        status.set(result);
        throw;
    }
    status.set(result);
}

/// Runs `action()`, and sends its failure to the handler of the request's own communicator.
template <class Action>
[[gnu::always_inline]] inline void with_request_owner(const p2p::Request& request, const Action& action) {
    try {
        action();
    } catch (CallError& failure) {
        if (!failure.owner) failure.owner = request.owner;
        throw;
    } catch (const Error& error) {
        throw CallError(error, request.owner);
    } catch (const std::bad_alloc&) {
        throw CallError(p2p::this_process.out_of_memory(), request.owner);
    }
}

/// Stores the status of a request that is done, and throws a CallError if it ended with one.
[[gnu::always_inline]] inline void collect(p2p::Request& request, StatusSlot status) {
    with_request_owner(request, [&] { fill_status(status, [&](p2p::Status& result) { request.collect(result); }); });
}

}  // namespace weir::calls
