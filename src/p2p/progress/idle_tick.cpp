#include "p2p/progress/idle_tick.hpp"

#include "p2p/request/receive_request.hpp"
#include "p2p/request/send_request.hpp"

namespace weir::p2p {

WaitTarget WaitTarget::of(const IdleTick& tick) {
    if (tick.polls()) return {};
    WaitTarget found;
    bool ambiguous = false;
    tick.awaited([&](Request& request) {
        ReceiveRequest* receive = request.as_receive();
        SendRequest* send = receive == nullptr ? request.as_send() : nullptr;
        Peer* partner = send != nullptr ? send->to : receive != nullptr ? receive->partner() : nullptr;
        if (found.partner == nullptr) {
            found = {.partner = partner, .cancellable = request.owner && !request.is_collective()};
            found.is_send = send != nullptr;
            found.bufferable = found.is_send && send->bufferable();
            found.needs_new_call = found.is_send ? send->unmatched() && !found.bufferable
                                                 : receive != nullptr && receive->stage == ReceiveStage::posted;
        } else if (send == &request && send->mode == SendMode::collective) {
            // A blocking collective needs all of its transfers, so the first will do.
            return;
        } else {
            found.several_transfers = true;
        }
        ambiguous = ambiguous || partner == nullptr || partner != found.partner;
    });
    return ambiguous ? WaitTarget{} : found;
}

}  // namespace weir::p2p
