#include "rma/lock_orders.hpp"

#include "p2p/runtime.hpp"
#include "rma/dispatch.hpp"
#include "rma/waiting.hpp"

namespace weir::rma {

void LockOrders::transmit(int rank, Message message) {
    message.head.origin = comm_.rank();
    message.head.window = comm_.context();
    const auto outgoing = [&](const Message& kept) {
        const std::size_t bytes = sizeof kept.head + kept.head.data_bytes();
        return message_of(comm_.peer(rank), std::as_bytes(std::span(&kept, 1)).first(bytes));
    };
    if (p2p::engine().try_send(outgoing(message))) return;
    forget_sent();
    Pending& pending = pending_.emplace_back();
    pending.rank = rank;
    pending.message = message;
    pending.request.prepare(outgoing(pending.message));
    pending.request.start();
}

void LockOrders::wait() {
    await([&] { return forget_sent(); },
          [&] { return pending_.empty() ? "nothing" : describe_service(comm_, pending_.front().rank); });
}

bool LockOrders::forget_sent() {
    pending_.remove_if([](const Pending& pending) { return pending.request.done(); });
    return pending_.empty();
}

}  // namespace weir::rma
