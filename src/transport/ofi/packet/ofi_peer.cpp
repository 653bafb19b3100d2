#include "transport/ofi/packet/ofi_peer.hpp"

#include "base/core/text.hpp"

namespace weir::transport::ofi {

bool OfiPeer::started(Count result, std::string_view action) {
    if (result != 0 && result != -FI_EAGAIN) mark_failed(action, -result);
    return result == 0;
}

void OfiPeer::mark_lost(std::string cause) {
    if (!loss) loss = std::move(cause);
    sender.drop_all();
}

void OfiPeer::mark_failed(std::string_view action, Count error) {
    mark_lost(text("libfabric ({}) could not {} its process on {}: {}", endpoint.provider(), action, host,
                   endpoint.error_text(error)));
}

void OfiPeer::mark_corrupt() { mark_lost(text("a garbled packet came from {}", host)); }

}  // namespace weir::transport::ofi
