#pragma once

#include "bindings/calls/p2p/p2p_common.hpp"

// Buffered sends. An `attachment` is a communicator's `attached_buffer`, or the process's.

namespace weir::calls {

Ref<RefCounted>& process_buffer();

void attach_buffer(Ref<RefCounted>& attachment, void* memory, Count size);
/// These three accept an empty attachment. MPI_Comm_free and MPI_Finalize detach too.
void flush_buffer(const Ref<RefCounted>& attachment);
void start_flush(const Ref<RefCounted>& attachment, RefCounted* owner, RequestSlot request);
/// Waits for its messages to leave, and gives the memory and the size that were attached.
std::pair<void*, Count> detach_buffer(Ref<RefCounted>& attachment);

void send_buffered(const datatype::Buffer& data, int dest, int tag, const comm::Communicator& comm);
void init_buffered(const datatype::Buffer& data, int dest, int tag, comm::Communicator& comm, RequestSlot request);

}  // namespace weir::calls
