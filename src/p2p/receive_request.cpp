#include "p2p/receive_request.hpp"

#include "p2p/engine.hpp"
#include "p2p/engine_parts.hpp"

namespace weir::p2p {
namespace {

[[noreturn, gnu::cold, gnu::noinline]] void fail_truncated(const ReceiveRequest& receive) {
    const datatype::Buffer& space = receive.space;
    const Count element = std::max<Count>(1, space.type->size());
    const std::string_view type = space.type->name().empty() ? "elements" : std::string_view(space.type->name());
    throw Error(
        ErrorClass::truncate,
        text("rank {} sent {} bytes, and the buffer holds {}", receive.source, receive.message_bytes, space.bytes()),
        text("receive at least {} {}, or ask MPI_Probe for the size first",
             round_up(receive.message_bytes, element) / element, type));
}

}  // namespace

ReceiveRequest::~ReceiveRequest() {
    if ((!done() || held != nullptr) && engine().parts != nullptr) engine().parts->protocol.receiver.abandon(*this);
}

void ReceiveRequest::start() {
    engine().parts->protocol.receiver.start(*this);
    engine().parts->loop.settle();
}

void ReceiveRequest::start_claimed(const datatype::Buffer& into) {
    engine().parts->protocol.receiver.start_claimed(*this, into);
    engine().parts->loop.settle();
}

void ReceiveRequest::cancel() {
    engine().parts->protocol.receiver.cancel(*this);
    engine().parts->loop.settle();
}

void ReceiveRequest::collect(Receipt& receipt) {
    if (cancelled) {
        receipt = {.cancelled = true};
        return;
    }
    receipt = {source, tag, std::min(message_bytes, space.bytes())};
    if (receipt.bytes < message_bytes) fail_truncated(*this);
}

std::string ReceiveRequest::describe() const {
    if (stage != ReceiveStage::posted) return text("the rest of a message from rank {}", sender->process.rank);
    return text("a message from {} with {}", from != nullptr ? text("rank {}", from->process.rank) : "any rank",
                envelope.tag == any_tag ? "any tag" : text("tag {}", envelope.tag));
}

}  // namespace weir::p2p
