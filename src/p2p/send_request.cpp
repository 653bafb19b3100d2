#include "p2p/send_request.hpp"

#include "p2p/engine.hpp"
#include "p2p/engine_parts.hpp"

namespace weir::p2p {

SendRequest::~SendRequest() {
    if (!done() && engine().parts != nullptr) engine().parts->protocol.sender.abandon(*this);
}

void SendRequest::start() {
    EngineParts& parts = *engine().parts;
    // More credit has usually come, and taking it now saves a stall.
    const bool credit_is_short = to->out.credit < wire::cost(std::min(data.bytes(), wire::longest_push));
    if (credit_is_short && mode != SendMode::collective) parts.loop.drain();
    parts.protocol.sender.start(*this);
    parts.loop.settle();
}

void SendRequest::cancel() {
    engine().parts->protocol.sender.cancel(*this);
    engine().parts->loop.settle();
}

std::string SendRequest::describe() const {
    const std::string message = text("rank {} to receive {}", to->process.rank, size_text(data.bytes()));
    return mode == SendMode::collective ? message + " of a collective" : text("{} with tag {}", message, envelope.tag);
}

}  // namespace weir::p2p
