#include "comm/construct.hpp"

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/plain_data.hpp"
#include "comm/world.hpp"

namespace weir::comm {
namespace {

using coll::Channel;
using coll::Routine;

Ref<Communicator> child(const Communicator& parent, p2p::Context context, Group& local, const Ref<Group>& remote = {}) {
    auto made = make_ref<Communicator>(*local.rank_of(p2p::engine().self()), &local, remote, parent.error_handler);
    made->open(context);
    return made;
}

/// An order of the two groups of a team on which both agree.
bool goes_first(const coll::Team& team) { return team.local()[0] < team.partners()[0]; }

/// Gives each group of an inter-communicator what rank 0 of the other has in `ours`, one group after the other.
Routine trade(Channel& channel, datatype::Buffer ours, datatype::Buffer theirs) {
    const int root = channel.rank() == 0 ? coll::this_root : coll::other_root;
    const bool first = goes_first(channel.team());
    co_await coll::bcast(channel, first ? ours : theirs, first ? root : 0);
    co_await coll::bcast(channel, first ? theirs : ours, first ? 0 : root);
}

/// Gives all members of the team, in both groups, the same new context.
Routine agree_on_context(Channel& channel, p2p::Context* context) {
    const bool inter = channel.team().inter();
    if (channel.rank() == 0 && (!inter || goes_first(channel.team()))) *context = mint_context();
    // Between two groups, the second sends back what it got, and so the whole of the first learns it too.
    return inter ? trade(channel, bytes_of(*context), bytes_of(*context)) : coll::bcast(channel, bytes_of(*context), 0);
}

Routine open_when_agreed(Channel& channel, Communicator* duplicate) {
    p2p::Context context = 0;
    co_await agree_on_context(channel, &context);
    duplicate->open(context);
}

/// Spreads a new context from the group's rank 0 down a binomial tree. The messages bear the parent's ranks, which
/// keeps apart those of overlapping groups that use one tag.
Routine agree_within(Channel& channel, Group* group, int rank, p2p::Context* context) {
    const auto parent_rank = [&](Count member) { return *channel.team().local().rank_of((*group)[member]); };
    if (rank == 0) {
        *context = mint_context();
    } else {
        co_await channel.receive(parent_rank(rank & (rank - 1)), bytes_of(*context));
    }
    for (Count distance = 1; (rank & distance) == 0 && rank + distance < group->size(); distance *= 2) {
        channel.post_send(parent_rank(rank + distance), bytes_of(*context));
    }
    co_await channel.all_done();
}

void require_subgroup(Group& group, const Communicator& parent) {
    if (const auto outsider = first_outsider(group, parent.group())) {
        fail(ErrorClass::group, "rank {} of the group is not a member of the communicator", *outsider);
    }
}

Ref<Communicator> create_over(Channel& channel, const Communicator& parent, Group& group) {
    require_subgroup(group, parent);
    const auto rank = group.rank_of(p2p::engine().self());
    if (!rank) return {};
    p2p::Context context = 0;
    agree_within(channel, &group, *rank, &context).check();
    channel.check();
    return child(parent, context, group);
}

/// What each rank tells the others in a split. The context is used if the rank comes first in its new group.
struct Choice {
    std::int64_t colour;
    std::int64_t key;
    p2p::Context context;
};

Routine share_choices(Channel& channel, Choice mine, std::span<Choice> local, std::span<Choice> remote) {
    const bool inter = channel.team().inter();
    co_await coll::allgather(channel, bytes_of(mine), coll::Blocks::in_a_row(bytes_of((inter ? remote : local)[0])));
    if (inter) co_await trade(channel, bytes_in(remote), bytes_in(local));
}

/// The ranks that chose this colour, by key.
std::vector<int> ranks_with(std::int64_t colour, std::span<const Choice> choices) {
    std::vector<int> ranks;
    for (int rank = 0; rank < std::ssize(choices); ++rank) {
        if (choices[rank].colour == colour) ranks.push_back(rank);
    }
    std::sort(ranks.begin(), ranks.end(),
              [&](int a, int b) { return std::tie(choices[a].key, a) < std::tie(choices[b].key, b); });
    return ranks;
}

/// What one leader tells the other in MPI_Intercomm_create, before it sends its group.
struct Greeting {
    p2p::Context context;
    Count size;
};

void swap_over(const Bridge& bridge, const datatype::Buffer& ours, const datatype::Buffer& theirs) {
    const Communicator& over = *bridge.communicator;
    p2p::Peer* peer = &over.peer(bridge.remote_leader);
    const p2p::Context context = in_lane(over.context(), bridge.lane);
    p2p::SendRequest send({peer, {context, over.rank(), bridge.tag}, ours});
    send.start();
    p2p::Receipt receipt;
    p2p::engine().receive({{peer, {context, bridge.remote_leader, bridge.tag}}, theirs}, receipt);
    p2p::engine().wait(send);
    send.collect(receipt);
}

void broadcast(Communicator& communicator, const datatype::Buffer& data, int root) {
    coll::run(communicator.team(), [&](Channel& channel) { return coll::bcast(channel, data, root); });
}

}  // namespace

Ref<Communicator> unopened_duplicate(const Communicator& parent) {
    auto made = make_ref<Communicator>(parent.rank(), &parent.group(), parent.inter() ? &parent.partners() : nullptr,
                                       parent.error_handler);
    made->topology = parent.topology;
    return made;
}

void open_duplicate(Communicator& parent, Communicator& duplicate) {
    coll::run(parent.team(), [&](Channel& channel) { return open_when_agreed(channel, &duplicate); });
}

std::unique_ptr<p2p::Request> open_duplicate_later(Communicator& parent, Communicator& duplicate) {
    return coll::make_request(parent.team(), coll::Form::nonblocking, [kept = Ref(&duplicate)](Channel& channel) {
        return open_when_agreed(channel, kept.get());
    });
}

Ref<Communicator> split(Communicator& parent, std::optional<std::int64_t> colour, int key) {
    std::vector<Choice> local(parent.size());
    std::vector<Choice> remote(parent.inter() ? parent.partner_count() : 0);
    const Choice mine{colour.value_or(-1), key, mint_context()};
    coll::run(parent.team(), [&](Channel& channel) { return share_choices(channel, mine, local, remote); });
    if (!colour) return {};

    const std::vector<int> ours = ranks_with(*colour, local);
    const Ref<Group> group = include(parent.group(), ours);
    if (!parent.inter()) return child(parent, local[ours[0]].context, *group);
    const std::vector<int> theirs = ranks_with(*colour, remote);
    if (theirs.empty()) return {};
    const p2p::Context context = std::min(local[ours[0]].context, remote[theirs[0]].context);
    return child(parent, context, *group, include(parent.partners(), theirs));
}

std::int64_t shared_memory_colour(const Communicator& parent) {
    ProcessId lowest = p2p::engine().self();
    for (Group* group : {&parent.group(), &parent.partners()}) {
        for (int rank = 0; rank < group->size(); ++rank) {
            const ProcessId process = (*group)[rank];
            if (process < lowest && p2p::engine().shares_memory_with(process)) lowest = process;
        }
    }
    return std::int64_t{lowest.job} << 31 | lowest.rank;
}

Ref<Communicator> create(Communicator& parent, Group& group) {
    if (!parent.inter()) {
        Channel channel(parent.team(), parent.team().next_tag());
        return create_over(channel, parent, group);
    }
    require_subgroup(group, parent);
    const auto rank = group.rank_of(p2p::engine().self());
    return rank ? split(parent, 0, *rank) : split(parent, std::nullopt, 0);
}

Ref<Communicator> create_among(Communicator& parent, Group& group, int tag, Lane lane) {
    coll::Team team(in_lane(parent.context(), lane), parent.rank(), &parent.group());
    Channel channel(team, tag);
    return create_over(channel, parent, group);
}

Ref<Communicator> create_inter(Communicator& local, int leader, const Bridge& bridge) {
    Greeting theirs{};
    std::vector<ProcessId> processes;
    // A remote leader from this same group would never answer, so none is asked, and every member fails below.
    if (local.rank() == leader && !local.group().rank_of(bridge.communicator->partners()[bridge.remote_leader])) {
        const Greeting ours{mint_context(), local.size()};
        swap_over(bridge, bytes_of(ours), bytes_of(theirs));
        theirs.context = std::min(theirs.context, ours.context);
        processes.resize(theirs.size);
        swap_over(bridge, bytes_in(processes_of(local.group())), bytes_in(processes));
    }
    broadcast(local, bytes_of(theirs), leader);
    if (theirs.size == 0) fail(ErrorClass::rank, "the remote leader is a member of the local group");
    processes.resize(theirs.size);
    broadcast(local, bytes_in(processes), leader);

    const auto remote = make_ref<Group>(std::move(processes));
    if (const int common = group_intersection(local.group(), *remote)->size(); common > 0) {
        fail(ErrorClass::comm, "the two groups have {} processes in common, and must have none", common);
    }
    return child(local, theirs.context, local.group(), remote);
}

Ref<Communicator> merge(Communicator& inter, bool high) {
    bool remote_high = false;
    p2p::Context context = 0;
    coll::run(inter.team(), [&](Channel& channel) { return trade(channel, bytes_of(high), bytes_of(remote_high)); });
    coll::run(inter.team(), [&](Channel& channel) { return agree_on_context(channel, &context); });
    const bool first = high == remote_high ? goes_first(inter.team()) : remote_high;
    return child(inter, context,
                 first ? *group_union(inter.group(), inter.partners()) : *group_union(inter.partners(), inter.group()));
}

}  // namespace weir::comm
