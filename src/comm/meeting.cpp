#include "comm/meeting.hpp"

#include <algorithm>

#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/cards.hpp"
#include "comm/construct.hpp"
#include "comm/root.hpp"
#include "comm/world.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {
namespace {

/// What one leader tells the other before it sends its group, and then what both tell their own groups.
struct Terms {
    static constexpr std::uint16_t current_version = 1;

    std::uint16_t version = current_version;
    /// Whether any two of the processes are of different jobs, and whether they may be on different hosts.
    std::uint8_t mixed = 0;
    std::uint8_t far = 0;
    std::int32_t size = 0;
    p2p::Context context = 0;
};

void swap_over(const Link& link, const datatype::Buffer& ours, const datatype::Buffer& theirs) {
    p2p::Peer* peer = &p2p::engine().peer(link.partner);
    p2p::SendRequest send({peer, link.outgoing, ours});
    send.start();
    p2p::Receipt receipt;
    p2p::engine().receive({{peer, link.incoming}, theirs}, receipt);
    p2p::engine().wait(send);
    if (receipt.bytes != theirs.bytes()) {
        fail(ErrorClass::other, "the remote leader sent {} bytes where {} were due", receipt.bytes, theirs.bytes());
    }
}

Terms negotiate(const Link& link, const std::vector<ProcessId>& local) {
    const auto of_other_job = [&](ProcessId process) { return process.job != link.partner.job; };
    const Terms ours{.mixed = std::any_of(local.begin(), local.end(), of_other_job),
                     .far = needed_reach() != transport::Reach::host,
                     .size = static_cast<std::int32_t>(local.size()),
                     .context = mint_context()};
    Terms terms;
    swap_over(link, bytes_of(ours), bytes_of(terms));
    if (terms.version != ours.version || terms.size <= 0) {
        throw Error(ErrorClass::other,
                    text("the remote leader speaks version {} for {} processes, and this one version {}", terms.version,
                         terms.size, ours.version),
                    "run both jobs with the same release of Weir");
    }
    terms.mixed |= ours.mixed;
    terms.far |= ours.far;
    terms.context = std::min(terms.context, ours.context);
    return terms;
}

/// `link` is read on the leader only.
void introduce_all(Communicator& local, int leader, const Link& link, int remote_size) {
    const bool leads = local.rank() == leader;
    const Card mine = Card::own();
    std::vector<Card> ours(leads ? local.size() : 1);
    std::vector<Card> theirs(remote_size);
    coll::run(local.team(), [&](coll::Channel& channel) {
        return coll::gather(channel, bytes_of(mine), coll::Blocks::in_a_row(bytes_of(ours[0])), leader);
    });
    if (leads) swap_over(link, bytes_in(ours), bytes_in(theirs));
    broadcast(local, bytes_in(theirs), leader);
    for (const Card& card : theirs) card.introduce();
}

}  // namespace

Link Link::over(const Communicator& bridge, int remote_leader, int tag) {
    const p2p::Context context = in_lane(bridge.context(), Lane::leaders);
    return {bridge.partners()[remote_leader], {context, bridge.rank(), tag}, {context, remote_leader, tag}};
}

Link Link::direct(ProcessId partner, std::uint64_t key) {
    return {partner, direct_envelope(p2p::engine().self(), Lane::direct_leaders, key),
            direct_envelope(partner, Lane::direct_leaders, key)};
}

Link Link::exclusive(ProcessId partner, p2p::Context context, bool first) {
    context = in_lane(context, Lane::leaders);
    return {partner, {context, first ? 0 : 1, 0}, {context, first ? 1 : 0, 0}};
}

Ref<Communicator> meet(Communicator& local, int leader, FunctionRef<Link()> find_partner) {
    Link link;
    Terms terms;
    std::vector<ProcessId> processes;
    // The other leader's death ends the job from here on, rather than leave it waiting.
    std::optional<p2p::Acquaintance> with_partner;
    on_root(local, leader, [&] {
        link = find_partner();
        if (link.partner.job != p2p::engine().self().job) with_partner.emplace(link.partner.job);
        const std::vector<ProcessId> ours = processes_of(local.group());
        terms = negotiate(link, ours);
        processes.resize(terms.size);
        swap_over(link, bytes_in(ours), bytes_in(processes));
    });
    broadcast(local, bytes_of(terms), leader);
    processes.resize(terms.size);
    broadcast(local, bytes_in(processes), leader);

    const Ref<Group> remote = group_in(session_of(local.group()), std::move(processes));
    if (const int common = group_intersection(local.group(), *remote)->size(); common > 0) {
        fail(ErrorClass::comm, "the two groups have {} processes in common, and must have none", common);
    }
    if (terms.mixed != 0) {
        if (terms.far != 0) widen_reach(transport::Reach::anywhere);
        introduce_all(local, leader, link, terms.size);
    }
    return make_communicator(*local.error_handler, terms.context, local.group(), remote);
}

}  // namespace weir::comm
