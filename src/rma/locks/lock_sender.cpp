#include "rma/locks/lock_sender.hpp"

#include "rma/sync/wait_condition.hpp"

namespace weir::rma {

void LockSender::transmit(int rank, Message message) {
    message.header.origin = comm_.rank();
    message.header.window = comm_.context();
    const auto outgoing = [&](const Message& kept) {
        const std::size_t bytes = sizeof kept.header + kept.header.data_bytes();
        return wire::message_of(comm_.peer(rank), std::as_bytes(std::span(&kept, 1)).first(bytes));
    };
    if (comm_.engine().try_send(outgoing(message))) return;
    drop_completed();
    Pending& pending = pending_.emplace_back();
    pending.rank = rank;
    pending.message = message;
    pending.request.prepare(outgoing(pending.message));
    pending.request.start();
}

void LockSender::wait() {
    const auto describe = [&] { return pending_.empty() ? "nothing" : describe_service(comm_, pending_.front().rank); };
    const auto all_sent = [&] { return drop_completed(); };
    await(comm_.engine(), all_sent, describe);
}

bool LockSender::drop_completed() {
    pending_.remove_if([](const Pending& pending) { return pending.request.done(); });
    return pending_.empty();
}

}  // namespace weir::rma
