#include "bindings/calls/rma/rma_calls.hpp"

namespace weir::calls {

void accumulate(const datatype::Buffer& operand, const datatype::Operation& operation, const RmaTarget& remote) {
    if (operation.builtin() == datatype::Builtin::no_op) {
        fail(ErrorClass::op, "MPI_NO_OP is only for the accumulates that fetch");
    }
    if (const auto access = remote.checked()) {
        remote.window.accumulate(&operand, nullptr, *access, operation, remote.completion);
    }
}

void compare_and_swap(const void* replacement, const void* expected, void* result, const RmaTarget& remote) {
    const auto access = remote.checked();
    if (!access) return;
    checked_buffer(replacement, 1, remote.type, "origin_addr");
    checked_buffer(expected, 1, remote.type, "compare_addr");
    checked_buffer(result, 1, remote.type, "result_addr");
    remote.window.compare_and_swap({replacement, expected, result, remote.type.size()}, *access);
}

void with_request(RequestSlot slot, RmaTarget remote, FunctionRef<void(const RmaTarget&)> operation) {
    // The handle comes first, since nothing may fail between an order and the handle that keeps its request alive.
    rma::RmaRequest& completion =
        slot.set(std::make_unique<rma::RmaRequest>(remote.window.communicator(), remote.rank));
    completion.owner = &remote.window;
    completion.start();
    remote.completion = &completion;
    try {
        operation(remote);
        remote.window.progress_if_due();
    } catch (...) {
        completion.finish_pending();
        p2p::engine().wait(completion);
        slot.release();
        throw;
    }
    completion.finish_pending();
}

}  // namespace weir::calls
