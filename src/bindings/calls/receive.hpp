#pragma once

#include "bindings/calls/messages.hpp"

namespace weir::calls {

inline void receive(const datatype::Buffer& space, int source, int tag, const comm::Communicator& comm,
                    StatusSlot status) {
    if (source == proc_null) return status.set(from_nobody);
    fill_status(status,
                [&](p2p::Receipt& receipt) { p2p::engine().receive(incoming(space, source, tag, comm), receipt); });
}

inline std::unique_ptr<p2p::Request> receive_request(const datatype::Buffer& space, int source, int tag,
                                                     const comm::Communicator& comm) {
    if (source == proc_null) return std::make_unique<NullTransfer>();
    return std::make_unique<p2p::ReceiveRequest>(incoming(space, source, tag, comm));
}

[[gnu::always_inline]] inline void start_receive(const datatype::Buffer& space, int source, int tag,
                                                 comm::Communicator& comm, RequestSlot slot) {
    if (source == proc_null) return launch(std::make_unique<NullTransfer>(), &comm, slot);
    launch(std::make_unique<p2p::ReceiveRequest>(incoming(space, source, tag, comm)), &comm, slot);
}

void probe(int source, int tag, const comm::Communicator& comm, StatusSlot status);
[[nodiscard]] bool try_probe(int source, int tag, const comm::Communicator& comm, StatusSlot status);

/// The matched probes. Unless it is `blocking`, it may find nothing.
bool claim(int source, int tag, comm::Communicator& comm, MessageSlot message, StatusSlot status, bool blocking);
void receive_claimed(const datatype::Buffer& space, MessageSlot message, StatusSlot status);
void start_claimed(const datatype::Buffer& space, MessageSlot message, RequestSlot request);

}  // namespace weir::calls
