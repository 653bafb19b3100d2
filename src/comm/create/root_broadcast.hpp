#pragma once

// For collective calls in which one rank does the work, or has the arguments, and the others learn the outcome.

#include <vector>

#include "base/core/function_ref.hpp"
#include "comm/communicator.hpp"
#include "comm/create/object_buffer.hpp"

namespace weir::comm {

void broadcast(Communicator& members, const datatype::Buffer& data, int root);

/// The other ranks need not know the length.
template <class Elements>
void broadcast_with_size(Communicator& members, Elements& elements, int root) {
    std::size_t count = elements.size();
    broadcast(members, bytes_of(count), root);
    elements.resize(count);
    broadcast(members, bytes_of_elements(elements), root);
}

/// Runs `work` on the root. If that fails, every rank fails with the same error, and none is left waiting.
void run_on_root(Communicator& members, int root, FunctionRef<void()> work);

}  // namespace weir::comm
