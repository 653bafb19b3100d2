#include "rma/signals.hpp"

#include "p2p/runtime.hpp"
#include "rma/waiting.hpp"

namespace weir::rma {

void Signals::send(const comm::Communicator& comm, int rank, wire::Tag tag) {
    const p2p::Outgoing message{&comm.peer(rank), {comm.context(), comm.rank(), tag}, datatype::bytes_at(nullptr, 0)};
    if (!p2p::engine().try_send(message)) start({std::make_unique<p2p::SendRequest>(message), rank, tag});
}

void Signals::expect(const comm::Communicator& comm, int rank, wire::Tag tag) {
    const p2p::Incoming message{{&comm.peer(rank), {comm.context(), rank, tag}}, datatype::bytes_at(nullptr, 0)};
    start({std::make_unique<p2p::ReceiveRequest>(message), rank, tag});
}

bool Signals::done() {
    while (!pending_.empty() && pending_.back().request->done()) pending_.pop_back();
    return pending_.empty();
}

void Signals::wait(const comm::Communicator& comm) {
    while (!done()) {
        p2p::Request& last = *pending_.back().request;
        await([&] { return last.done(); }, [&] { return describe(comm); }, &last);
    }
}

void Signals::start(Signal signal) { pending_.emplace_back(std::move(signal)).request->start(); }

std::string Signals::describe(const comm::Communicator& comm) const {
    if (pending_.empty()) return "nothing";
    const auto& [request, rank, tag] = pending_.back();
    const bool sent = request->as_send() != nullptr;
    if (tag == wire::post_tag) return describe_call(comm, rank, sent ? "MPI_Win_start" : "MPI_Win_post");
    return describe_call(comm, rank, sent ? "MPI_Win_post" : "MPI_Win_complete");
}

}  // namespace weir::rma
