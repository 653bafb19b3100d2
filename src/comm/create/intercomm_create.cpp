#include "comm/create/intercomm_create.hpp"

#include <algorithm>

#include "comm/create/comm_create.hpp"
#include "comm/create/root_broadcast.hpp"
#include "comm/dynamic/packed_address.hpp"
#include "comm/world.hpp"
#include "p2p/process.hpp"

namespace weir::comm {
namespace {

/// The leaders exchange this header before their groups. Each leader then broadcasts the merged header to its group.
struct LeaderHeader {
    static constexpr std::uint16_t current_version = 1;

    std::uint16_t version = current_version;
    /// Whether the processes of both groups span several jobs, and whether they may span several hosts.
    std::uint8_t multi_job = 0;
    std::uint8_t multi_host = 0;
    std::int32_t size = 0;
    p2p::Context context = 0;
};

void leader_sendrecv(p2p::Engine& engine, const LeaderLink& link, const datatype::Buffer& ours,
                     const datatype::Buffer& theirs) {
    p2p::Peer* peer = &engine.peer(link.partner);
    p2p::SendRequest send({peer, link.outgoing, ours});
    send.start();
    p2p::Status status;
    engine.receive({{peer, link.incoming}, theirs}, status);
    engine.wait(send);
    if (status.bytes != theirs.bytes()) {
        fail(ErrorClass::other, "the remote leader sent {} bytes where {} were due", status.bytes, theirs.bytes());
    }
}

LeaderHeader exchange_headers(p2p::Engine& engine, const LeaderLink& link, const std::vector<ProcessId>& local) {
    const auto of_other_job = [&](ProcessId process) { return process.job != link.partner.job; };
    const LeaderHeader ours{.multi_job = std::any_of(local.begin(), local.end(), of_other_job),
                            .multi_host = needed_reach() != transport::ListenScope::host,
                            .size = static_cast<std::int32_t>(local.size()),
                            .context = allocate_context()};
    LeaderHeader header;
    leader_sendrecv(engine, link, bytes_of(ours), bytes_of(header));
    if (header.version != ours.version || header.size <= 0) {
        throw Error(ErrorClass::other,
                    text("the remote leader speaks version {} for {} processes, and this one version {}",
                         header.version, header.size, ours.version),
                    "run both jobs with the same release of Weir");
    }
    header.multi_job |= ours.multi_job;
    header.multi_host |= ours.multi_host;
    header.context = std::min(header.context, ours.context);
    return header;
}

/// Makes every process of the remote group a peer of every local rank. `link` is read on the leader only.
void exchange_addresses(Communicator& local, int leader, const LeaderLink& link, int remote_size) {
    const bool is_leader = local.rank() == leader;
    const PackedAddress mine = PackedAddress::own();
    std::vector<PackedAddress> ours(is_leader ? local.size() : 1);
    std::vector<PackedAddress> theirs(remote_size);
    coll::run(local.team(), [&](coll::CollContext& ctx) {
        return coll::gather(ctx, bytes_of(mine), coll::Blocks::consecutive(bytes_of(ours[0])), leader);
    });
    if (is_leader) leader_sendrecv(local.engine(), link, bytes_of_elements(ours), bytes_of_elements(theirs));
    broadcast(local, bytes_of_elements(theirs), leader);
    for (const PackedAddress& contact : theirs) contact.add_as_peer();
}

}  // namespace

LeaderLink LeaderLink::via_comm(const Communicator& bridge, int remote_leader, int tag) {
    const p2p::Context context = context_for(bridge.context(), ContextKind::intercomm_create);
    return {bridge.partners()[remote_leader], {context, bridge.rank(), tag}, {context, remote_leader, tag}};
}

LeaderLink LeaderLink::via_key(ProcessId partner, std::uint64_t key) {
    return {partner, direct_envelope(p2p::engine().self(), ContextKind::from_groups, key),
            direct_envelope(partner, ContextKind::from_groups, key)};
}

LeaderLink LeaderLink::via_context(ProcessId partner, p2p::Context context, bool first) {
    context = context_for(context, ContextKind::intercomm_create);
    return {partner, {context, first ? 0 : 1, 0}, {context, first ? 1 : 0, 0}};
}

Ref<Communicator> create_intercomm(Communicator& local, int leader, FunctionRef<LeaderLink()> link_leaders) {
    LeaderLink link;
    LeaderHeader header;
    std::vector<ProcessId> processes;
    // Once this is set, the remote leader's death ends this job, which would otherwise wait for ever.
    std::optional<p2p::ExternalDependency> waits_on_partner;
    run_on_root(local, leader, [&] {
        link = link_leaders();
        if (link.partner.job != local.engine().self().job) waits_on_partner.emplace(link.partner.job);
        const std::vector<ProcessId> ours = processes_of(local.group());
        header = exchange_headers(local.engine(), link, ours);
        processes.resize(header.size);
        leader_sendrecv(local.engine(), link, bytes_of_elements(ours), bytes_of_elements(processes));
    });
    broadcast(local, bytes_of(header), leader);
    processes.resize(header.size);
    broadcast(local, bytes_of_elements(processes), leader);

    const Ref<Group> remote = make_group(session_of(local.group()), std::move(processes));
    if (const int common = group_intersection(local.group(), *remote)->size(); common > 0) {
        fail(ErrorClass::comm, "the two groups have {} processes in common, and must have none", common);
    }
    if (header.multi_job != 0) {
        if (header.multi_host != 0) widen_reach(transport::ListenScope::anywhere);
        exchange_addresses(local, leader, link, header.size);
    }
    return make_communicator(local.engine(), *local.error_handler, header.context, local.group(), remote);
}

}  // namespace weir::comm
