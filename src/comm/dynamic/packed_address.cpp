#include "comm/dynamic/packed_address.hpp"

#include <cstring>

#include "bootstrap/launcher.hpp"
#include "p2p/process.hpp"

namespace weir::comm {
namespace {

bool has_remote_hosts = false;

}  // namespace

transport::ListenScope needed_reach() {
    const bool alone = !has_remote_hosts && p2p::this_process.launcher().hosts().one_host();
    return alone ? transport::ListenScope::host : transport::ListenScope::anywhere;
}

void widen_reach(transport::ListenScope reach) { has_remote_hosts |= reach != transport::ListenScope::host; }

PackedAddress PackedAddress::own() {
    const std::string words = p2p::engine().contact_address(needed_reach());
    PackedAddress card;
    if (words.size() > card.characters_.size()) {
        fail(ErrorClass::intern, "this process's address has {} characters, which no port name can hold", words.size());
    }
    words.copy(card.characters_.data(), words.size());
    in_use_ = true;
    return card;
}

std::string_view PackedAddress::text() const {
    return {characters_.data(), strnlen(characters_.data(), characters_.size())};
}

}  // namespace weir::comm
