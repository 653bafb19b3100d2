#pragma once

#include <list>

#include "comm/communicator.hpp"
#include "rma/messages/op_wire.hpp"

namespace weir::rma {

/// Sends the orders that ask for and grant the locks of a window. They pass the origin's ledger by, so a thread that
/// waits for a lock holds up no flush of another. The protocols keep a few at most on their way to each rank.
class LockSender {
public:
    explicit LockSender(const comm::Communicator& comm) : comm_(comm) {}

    /// Neither waits, so both may be called while an order is served.
    void send(int rank, const wire::OpHeader& header) { transmit(rank, {header}); }
    void send(int rank, const GlobalLock::Event& event) {
        transmit(rank, {{.kind = wire::OpKind::global_lock}, event});
    }
    /// Waits until all have left, so that none needs this rank once it is outside MPI.
    void flush() {
        if (!pending_.empty()) wait();
    }

private:
    struct Message {
        wire::OpHeader header;
        GlobalLock::Event event;
    };
    struct Pending {
        int rank = 0;
        Message message;
        p2p::SendRequest request;
    };

    void transmit(int rank, Message message);
    void wait();
    /// True if none is left.
    bool drop_completed();

    const comm::Communicator& comm_;
    std::list<Pending> pending_;
};

}  // namespace weir::rma
