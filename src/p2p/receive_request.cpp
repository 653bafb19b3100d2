#include "p2p/receive_request.hpp"

#include "p2p/engine_parts.hpp"
#include "p2p/runtime.hpp"

namespace weir::p2p {
namespace {

[[noreturn, gnu::cold, gnu::noinline]] void fail_to_fit(ReceiveRequest& receive) {
    if (std::exchange(receive.mistyped, false)) this_process.witness().fail_mistyped(receive);
    const datatype::Buffer& space = receive.space;
    const Count element = std::max<Count>(1, space.type->size());
    const std::string_view type = space.type->name().empty() ? "elements" : std::string_view(space.type->name());
    throw Error(
        ErrorClass::truncate,
        text("rank {} sent {} bytes, and the buffer holds {}", receive.source, receive.message_bytes, space.bytes()),
        text("receive at least {} {}, or ask MPI_Probe for the size first",
             round_up(receive.message_bytes, element) / element, type));
}

[[gnu::noinline]] void start_and_settle(EngineParts& parts, ReceiveRequest& receive) {
    parts.protocol.receiver.start(receive);
    parts.loop.settle();
}

}  // namespace

ReceiveRequest::~ReceiveRequest() {
    if ((!done() || held != nullptr) && engine().running()) engine().parts_->protocol.receiver.abandon(*this);
}

void ReceiveRequest::start() {
    if (!engine().parts_->protocol.receiver.start_quietly(*this)) start_and_settle(*engine().parts_, *this);
}

void ReceiveRequest::start_claimed(const datatype::Buffer& into) {
    engine().parts_->protocol.receiver.start_claimed(*this, into);
    engine().parts_->loop.settle();
}

void ReceiveRequest::cancel() {
    engine().parts_->protocol.receiver.cancel(*this);
    engine().parts_->loop.settle();
}

void ReceiveRequest::collect(Receipt& receipt) {
    if (cancelled) {
        receipt = {.cancelled = true};
        return;
    }
    receipt = {source, tag, std::min(message_bytes, space.bytes())};
    if (receipt.bytes < message_bytes || mistyped) fail_to_fit(*this);
}

std::string ReceiveRequest::describe() const {
    const bool posted = stage == ReceiveStage::posted;
    const auto [peer, rest] = this_process.witness().mention(Witness::Way::from, partner(), envelope);
    return text("{} from {}{}", posted ? "a message" : "the rest of a message", peer, rest);
}

}  // namespace weir::p2p
