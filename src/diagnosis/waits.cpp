#include "diagnosis/waits.hpp"

#include "diagnosis/names.hpp"

namespace weir::diagnosis {
namespace {

constexpr Count most_requests_told = 3;
WaitStory* being_made = nullptr;

std::string requests_text(const p2p::Wait& wait, WaitStory& story) {
    struct Listening {
        ~Listening() { being_made = nullptr; }
    } const listening;
    being_made = &story;
    std::string words;
    Count requests = 0;
    wait.awaited([&](p2p::Request& request) {
        if (++requests <= most_requests_told) words += text("{}for {}", requests > 1 ? ", " : "", request.describe());
    });
    return requests > most_requests_told ? text("{}, and for {} more", words, requests - most_requests_told) : words;
}

std::optional<WaitStory::Collective> nonblocking_collective(const WaitStory& story) {
    if (story.transfers.empty()) return std::nullopt;
    const p2p::Envelope& envelope = story.transfers[0].envelope;
    const comm::Communicator* communicator = owner_of(envelope.context).communicator;
    if (lane_of(envelope.context) != comm::Lane::collective || communicator == nullptr) return std::nullopt;
    const auto& turns = communicator->team().turns;
    const coll::Turn* turn = turns.front();
    while (turn != nullptr && turn->tag != (envelope.tag & ~coll::Team::between_groups_bit)) turn = turns.after(*turn);
    if (turn == nullptr) return std::nullopt;
    return {{without_lane(envelope.context), turn->number, turn->call->name, std::string(turn->call->generic_name())}};
}

}  // namespace

WaitStory::WaitStory(const p2p::Wait& wait) : call(wait.call->name) {
    awaited = requests_text(wait, *this);
    if (!transfers.empty()) partner = job_rank(transfers[0].peer);
    const Call::Subject& subject = wait.subject;
    if (subject.call != wait.call) {
        collective = nonblocking_collective(*this);
        return;
    }
    const Owner owner = owner_of(*subject.object);
    const bool is_collective = subject.root != Call::Subject::not_collective && owner.communicator->is_open();
    const bool in_algorithm =
        transfers.empty() ? awaited.empty() : lane_of(transfers[0].envelope.context) == comm::Lane::collective;
    if (is_collective) {
        const std::string root = subject.root >= 0 ? text("(root={})", subject.root) : "";
        call += root;
        // The two groups of an inter-communicator name their root differently.
        const std::string shared_root = owner.communicator->inter() ? "" : root;
        collective = {owner.communicator->context(), owner.communicator->team().operations(),
                      wait.call->name + shared_root, text("{}{}", wait.call->generic_name(), shared_root)};
    }
    // The step that a collective's algorithm has come to would only keep the ranks' lines apart.
    if (is_collective && in_algorithm) awaited.clear();
    if (awaited.find(owner.name) == std::string::npos)
        awaited = text("on {}{}{}", owner.name, awaited.empty() ? "" : " ", awaited);
}

p2p::Witness::Mention WaitStory::mention(p2p::Witness::Way way, const p2p::Peer* peer, const p2p::Envelope& envelope) {
    if (being_made != nullptr) being_made->transfers.push_back({way, peer, envelope});
    return {peer != nullptr ? rank_name(peer->process) : "any rank", envelope_text(peer, envelope)};
}

}  // namespace weir::diagnosis
