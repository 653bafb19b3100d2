#include "comm/cards.hpp"

#include <cstring>

#include "bootstrap/launcher.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {
namespace {

bool has_dealt_with_other_hosts = false;

}  // namespace

transport::Reach needed_reach() {
    const bool alone = !has_dealt_with_other_hosts && p2p::this_process.launcher().hosts().one_host();
    return alone ? transport::Reach::host : transport::Reach::anywhere;
}

void widen_reach(transport::Reach reach) { has_dealt_with_other_hosts |= reach != transport::Reach::host; }

Card Card::own() {
    const std::string words = p2p::engine().card(needed_reach());
    Card card;
    if (words.size() > card.characters_.size()) {
        fail(ErrorClass::intern, "this process's address has {} characters, which no port name can hold", words.size());
    }
    words.copy(card.characters_.data(), words.size());
    in_use_ = true;
    return card;
}

std::string_view Card::text() const { return {characters_.data(), strnlen(characters_.data(), characters_.size())}; }

}  // namespace weir::comm
