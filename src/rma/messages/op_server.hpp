#pragma once

#include "comm/communicator.hpp"
#include "rma/messages/op_wire.hpp"

namespace weir::rma {

class Target;

// The standing receive that takes the orders of all windows, and the transfers that they lead to. It stops taking
// orders while those transfers fill their allowance, which leaves a flood to the engine's flow control.
namespace server {

void add_target(const comm::Communicator& comm, Target& target);
void remove_target(p2p::Context window) noexcept;
/// Whether any rank may come to wait for this one to serve it.
[[nodiscard]] bool active();
/// For the start of every call while it is active: makes progress if that was not done lately.
void serve_if_due();

/// For work that no call of the program's is there to fail for, and that another rank waits for. A failure ends the
/// job.
void run_or_abort(FunctionRef<void()> work) noexcept;

/// Answers an order with data that stays where it is, or with a copy of data that does not.
void reply(const comm::Communicator& comm, const wire::OpHeader& op, const Buffer& data);
void reply_with_copy(const comm::Communicator& comm, const wire::OpHeader& op, std::span<const std::byte> data);
/// Receives the data of a long put, and then answers it.
void receive_and_reply(const comm::Communicator& comm, const wire::OpHeader& op, const Buffer& space);

}  // namespace server
}  // namespace weir::rma
