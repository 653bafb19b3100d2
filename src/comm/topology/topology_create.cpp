#include "comm/topology/topology_create.hpp"

#include <algorithm>

#include "coll/run.hpp"
#include "comm/create/comm_create.hpp"
#include "comm/create/object_buffer.hpp"

namespace weir::comm {
namespace {

Ref<Communicator> create_prefix(Communicator& parent, int ranks) {
    if (ranks == parent.size()) return create(parent, parent.group());
    std::vector<ProcessId> processes = processes_of(parent.group());
    processes.resize(ranks);
    return create(parent, *make_group(parent.session.get(), std::move(processes)));
}

/// Tells one end of an edge, `target`, about the other end, `neighbour`.
struct HalfEdge {
    enum class Role : int { source, destination };

    int target;
    int neighbour;
    /// What the neighbour is to the target.
    Role role;
    int weight;
    int given_by;
};

/// Routes the half edges to their targets in log2(size) rounds, as in Bruck's algorithm: each round moves a half edge
/// by one binary digit of its remaining distance. So a rank holds only what passes through it, and nothing for each
/// rank of the communicator. Half edges that one rank gave for one target stay in order.
coll::Coroutine route_half_edges(coll::CollContext& ctx, std::vector<HalfEdge>* halves) {
    const Count size = ctx.size();
    const Count rank = ctx.rank();
    for (Count distance = 1; distance < size; distance *= 2) {
        const int to = static_cast<int>((rank + distance) % size);
        const int from = static_cast<int>((rank + size - distance) % size);
        const auto first_leaving = std::stable_partition(halves->begin(), halves->end(), [&](const HalfEdge& half) {
            return ((half.target + size - rank) % size & distance) == 0;
        });
        const std::vector<HalfEdge> leaving(first_leaving, halves->end());
        const std::size_t leaving_count = leaving.size();
        const std::size_t staying_count = halves->size() - leaving_count;
        std::size_t arriving_count = 0;
        ctx.post_send(to, bytes_of(leaving_count));
        ctx.post_send(to, bytes_of_elements(leaving));
        co_await ctx.receive(from, bytes_of(arriving_count));
        halves->resize(staying_count + arriving_count);
        ctx.post_receive(from, bytes_of_elements(std::span(*halves).subspan(staying_count)));
        co_await ctx.wait_all();
    }
}

}  // namespace

Ref<Communicator> create_cartesian(Communicator& parent, std::vector<Cartesian::Dimension> dimensions) {
    Ref<Communicator> made = create_prefix(parent, Cartesian::count_nodes(dimensions, parent.size()));
    if (made) made->topology = make_ref<Cartesian>(std::move(dimensions), made->rank());
    return made;
}

Ref<Communicator> create_subgrid(Communicator& parent, const Cartesian& grid, const std::vector<bool>& kept) {
    std::vector<Cartesian::Dimension> dimensions;
    for (std::size_t dimension = 0; dimension < kept.size(); ++dimension) {
        if (kept[dimension]) dimensions.push_back(grid.dimensions()[dimension]);
    }
    Ref<Communicator> made = create(parent, *include(parent.group(), grid.slice(kept)));
    made->topology = make_ref<Cartesian>(std::move(dimensions), made->rank());
    return made;
}

Ref<Communicator> create_graph(Communicator& parent, std::span<const int> index, const int* edges) {
    Graph::check(index, edges, parent.size());
    Ref<Communicator> made = create_prefix(parent, static_cast<int>(index.size()));
    if (made) made->topology = make_ref<Graph>(index, edges, made->rank());
    return made;
}

Ref<Communicator> create_dist_graph_adjacent(Communicator& parent, DistributedGraph::Neighbours sources,
                                             DistributedGraph::Neighbours destinations, bool weighted) {
    Ref<Communicator> made = create(parent, parent.group());
    made->topology = make_ref<DistributedGraph>(std::move(sources), std::move(destinations), weighted);
    return made;
}

Ref<Communicator> create_dist_graph(Communicator& parent, std::span<const GraphEdge> edges, bool weighted) {
    std::vector<HalfEdge> halves;
    halves.reserve(2 * edges.size());
    for (const auto& [source, destination, weight] : edges) {
        halves.push_back({source, destination, HalfEdge::Role::destination, weight, parent.rank()});
        halves.push_back({destination, source, HalfEdge::Role::source, weight, parent.rank()});
    }
    coll::run(parent.team(), [&](coll::CollContext& ctx) { return route_half_edges(ctx, &halves); });
    // Both ends must list the edges between them in the same order, as neighbourhood collectives pair edges by order.
    std::stable_sort(halves.begin(), halves.end(),
                     [](const HalfEdge& a, const HalfEdge& b) { return a.given_by < b.given_by; });

    DistributedGraph::Neighbours sources;
    DistributedGraph::Neighbours destinations;
    for (const HalfEdge& half : halves) {
        DistributedGraph::Neighbours& side = half.role == HalfEdge::Role::source ? sources : destinations;
        side.ranks.push_back(half.neighbour);
        if (weighted) side.weights.push_back(half.weight);
    }
    return create_dist_graph_adjacent(parent, std::move(sources), std::move(destinations), weighted);
}

}  // namespace weir::comm
