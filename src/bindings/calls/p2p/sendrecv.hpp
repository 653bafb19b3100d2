#pragma once

#include "bindings/calls/p2p/p2p_common.hpp"

// MPI_Sendrecv and its relatives.

namespace weir::calls {

/// The send side or the receive side of a sendrecv.
struct SendrecvSide {
    datatype::Buffer buffer;
    int rank;
    int tag;
};

/// Whether the incoming message replaces the outgoing one.
enum class BufferUse : bool { separate, same };

void sendrecv(const SendrecvSide& out, const SendrecvSide& in, BufferUse buffers, const comm::Communicator& comm,
              StatusSlot status);
void start_sendrecv(const SendrecvSide& out, const SendrecvSide& in, BufferUse buffers, comm::Communicator& comm,
                    RequestSlot request);

}  // namespace weir::calls
