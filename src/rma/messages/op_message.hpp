#pragma once

#include <span>

#include "rma/messages/op_wire.hpp"

namespace weir::rma {

/// A decoded op message. Its spans point into the batch that brought it.
struct OpMessage {
    /// Removes the first op message from `message`, which is aligned for strides. Throws if no origin in a window of
    /// `ranks` ranks would send it. The target checks whether the strides lie in the window.
    static OpMessage decode(std::span<const std::byte>& message, int ranks);

    wire::OpHeader header;
    std::span<const datatype::Stride> strides;
    std::span<const std::byte> data;
    /// Only for OpKind::update.
    datatype::Kernel kernel;
    /// Only for OpKind::mode_lock.
    ModeLock::Event event;
};

/// Unless `valid`, throws an internal error that names the sender of the malformed op message.
void require_valid(bool valid, const wire::OpHeader& header);

}  // namespace weir::rma
