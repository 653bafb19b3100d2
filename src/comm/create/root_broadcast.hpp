#pragma once

// Blocking broadcasts for collective calls in which only the root has the arguments or does the work.

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/create/object_buffer.hpp"
#include "comm/error_agreement.hpp"

namespace weir::comm {

inline void broadcast(Communicator& comm, const datatype::Buffer& data, int root) {
    coll::run(comm.team(), [&](coll::CollContext& ctx) { return coll::bcast(ctx, data, root); });
}

/// Resizes `elements` on the other ranks to the root's length.
template <class Elements>
void broadcast_with_size(Communicator& comm, Elements& elements, int root) {
    std::size_t count = elements.size();
    broadcast(comm, bytes_of(count), root);
    elements.resize(count);
    broadcast(comm, bytes_of_elements(elements), root);
}

}  // namespace weir::comm
