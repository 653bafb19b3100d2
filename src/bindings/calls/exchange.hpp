#pragma once

#include "bindings/calls/messages.hpp"

// MPI_Sendrecv and its relatives.

namespace weir::calls {

/// One direction of an exchange.
struct Leg {
    datatype::Buffer buffer;
    int rank;
    int tag;
};

/// Whether the incoming message replaces the outgoing one.
enum class Buffers : bool { separate, same };

void exchange(const Leg& out, const Leg& in, Buffers buffers, const comm::Communicator& comm, StatusSlot status);
void start_exchange(const Leg& out, const Leg& in, Buffers buffers, comm::Communicator& comm, RequestSlot request);

}  // namespace weir::calls
