#pragma once

#include <span>

#include "rma/messages/op_wire.hpp"

namespace weir::rma {

/// One order, which points into the message that brought it.
struct OpMessage {
    /// Takes the first from a message that is aligned for strides. Throws for one that no origin among so many ranks
    /// would send. Whether the strides lie in the window is left to the target.
    static OpMessage decode(std::span<const std::byte>& message, int ranks);

    wire::OpHeader header;
    std::span<const datatype::Stride> strides;
    std::span<const std::byte> data;
    /// Of an update.
    datatype::Kernel kernel;
    /// Of the kind `group`.
    GlobalLock::Event event;
};

/// Throws unless it is sound.
void require_valid(bool valid, const wire::OpHeader& header);

}  // namespace weir::rma
