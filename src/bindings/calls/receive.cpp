#include "bindings/calls/receive.hpp"

namespace weir::calls {
namespace {

/// Uses up the message's handle.
std::unique_ptr<p2p::Request> begin_claimed(const datatype::Buffer& space, MessageSlot message) {
    if (message.no_proc()) {
        message.set_null();
        return std::make_unique<NullTransfer>();
    }
    std::unique_ptr<p2p::ReceiveRequest> request = message.release();
    request->active = true;
    request->start_claimed(space);
    return request;
}

}  // namespace

void probe(int source, int tag, const comm::Communicator& comm, StatusSlot status) {
    status.set(source == proc_null ? from_nobody : p2p::engine().probe(selector(source, tag, comm)));
}

bool try_probe(int source, int tag, const comm::Communicator& comm, StatusSlot status) {
    const std::optional<p2p::Receipt> receipt =
        source == proc_null ? from_nobody : p2p::engine().try_probe(selector(source, tag, comm));
    if (receipt) status.set(*receipt);
    return receipt.has_value();
}

bool claim(int source, int tag, comm::Communicator& comm, MessageSlot message, StatusSlot status, bool blocking) {
    if (source == proc_null) {
        message.set_no_proc();
        status.set(from_nobody);
        return true;
    }
    const p2p::Selector wanted = selector(source, tag, comm);
    p2p::Receipt receipt;
    std::unique_ptr<p2p::ReceiveRequest> request =
        blocking ? p2p::engine().claim(wanted, receipt) : p2p::engine().try_claim(wanted, receipt);
    if (request == nullptr) {
        message.set_null();
        return false;
    }
    request->owner = &comm;
    message.set(std::move(request));
    status.set(receipt);
    return true;
}

void receive_claimed(const datatype::Buffer& space, MessageSlot message, StatusSlot status) {
    const std::unique_ptr<p2p::Request> request = begin_claimed(space, message);
    p2p::engine().wait(*request);
    collect(*request, status);
}

void start_claimed(const datatype::Buffer& space, MessageSlot message, RequestSlot request) {
    request.set(begin_claimed(space, message));
}

}  // namespace weir::calls
