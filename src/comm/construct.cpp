#include "comm/construct.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "base/error.hpp"
#include "coll/collectives.hpp"
#include "coll/run.hpp"
#include "comm/plain_data.hpp"
#include "comm/world.hpp"
#include "p2p/runtime.hpp"

namespace weir::comm {
namespace {

using coll::Channel;
using coll::Routine;

Ref<Communicator> child(const Communicator& parent, p2p::Context context, Group& local, const Ref<Group>& remote = {}) {
    return make_communicator(*parent.error_handler, context, local, remote);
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

/// The envelope of a member's messages. It tells the members of overlapping groups apart, which may use one tag.
using EnvelopeOf = FunctionRef<p2p::Envelope(ProcessId sender)>;

/// Spreads a new context from the group's rank 0 down a binomial tree.
Ref<Communicator> create_within(Group& group, const ErrorHandler& handler, EnvelopeOf envelope_of) {
    p2p::Engine& engine = p2p::engine();
    const std::optional<int> rank = group.rank_of(engine.self());
    if (!rank) return {};
    p2p::Context context = 0;
    if (*rank == 0) {
        context = mint_context();
    } else {
        const ProcessId above = group[*rank & (*rank - 1)];
        p2p::Receipt receipt;
        engine.receive({{&engine.peer(above), envelope_of(above)}, bytes_of(context)}, receipt);
    }
    const Count subtree = *rank == 0 ? std::bit_ceil<std::uint32_t>(group.size()) : *rank & -*rank;
    for (Count distance = subtree / 2; distance > 0; distance /= 2) {
        if (*rank + distance >= group.size()) continue;
        engine.send({&engine.peer(group[*rank + distance]), envelope_of(engine.self()), bytes_of(context),
                     p2p::SendMode::collective});
    }
    return make_communicator(handler, context, group);
}

void require_subgroup(Group& group, const Communicator& parent) {
    if (const auto outsider = first_outsider(group, parent.group())) {
        fail(ErrorClass::group, "rank {} of the group is not a member of the communicator", *outsider);
    }
}

Ref<Communicator> create_over(const Communicator& parent, Group& group, p2p::Context context, int tag) {
    require_subgroup(group, parent);
    return create_within(group, *parent.error_handler, [&](ProcessId sender) {
        return p2p::Envelope{context, *parent.group().rank_of(sender), tag};
    });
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

}  // namespace

Ref<Communicator> make_communicator(const ErrorHandler& handler, p2p::Context context, Group& local,
                                    const Ref<Group>& remote) {
    auto made = make_ref<Communicator>(p2p::engine(), *local.rank_of(p2p::engine().self()), &local, remote, &handler);
    made->open(context);
    return made;
}

Ref<Communicator> unopened_duplicate(const Communicator& parent) {
    auto made = make_ref<Communicator>(parent.engine(), parent.rank(), &parent.group(),
                                       parent.inter() ? &parent.partners() : nullptr, parent.error_handler);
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

Ref<Communicator> create(Communicator& parent, Group& group) {
    if (!parent.inter())
        return create_over(parent, group, parent.team().context(), parent.team().next_tag(coll::Form::blocking));
    require_subgroup(group, parent);
    const auto rank = group.rank_of(p2p::engine().self());
    return rank ? split(parent, 0, *rank) : split(parent, std::nullopt, 0);
}

Ref<Communicator> create_among(Communicator& parent, Group& group, int tag) {
    return create_over(parent, group, in_lane(parent.context(), Lane::subgroup), tag);
}

Ref<Communicator> create_from_group(Group& group, std::uint64_t key, const ErrorHandler& handler) {
    return create_within(group, handler,
                         [&](ProcessId sender) { return direct_envelope(sender, Lane::direct_subgroup, key); });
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
