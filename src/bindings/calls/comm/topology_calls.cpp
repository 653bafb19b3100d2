#include "bindings/calls/comm/topology_calls.hpp"

#include <algorithm>
#include <climits>

namespace weir::calls {
namespace {

using comm::Communicator;
using Kind = comm::Topology::Kind;

template <class Shape>
const Shape& topology_as(const Communicator& communicator, Kind kind, const char* constructor) {
    if (!communicator.topology || communicator.topology->kind() != kind) {
        throw Error(ErrorClass::topology,
                    communicator.topology ? "the communicator has another kind of topology"
                                          : "the communicator has no topology",
                    text("pass the communicator that {} returned", constructor));
    }
    return static_cast<const Shape&>(*communicator.topology);
}

void check_neighbours(const Communicator& parent, std::span<const int> ranks, Weights weights, const char* name) {
    for (const int rank : ranks) checked_rank(parent.size(), rank, name);
    if (!weights) return;
    for (const int weight : *weights) not_negative(weight, "a weight", ErrorClass::arg);
}

comm::DistributedGraph::Neighbours neighbours_from(std::span<const int> ranks, Weights weights) {
    const std::span<const int> given = weights.value_or(std::span<const int>());
    return {{ranks.begin(), ranks.end()}, {given.begin(), given.end()}};
}

}  // namespace

int topology_code(const Communicator& communicator) {
    if (!communicator.topology) return MPI_UNDEFINED;
    switch (communicator.topology->kind()) {
        case Kind::cartesian: return MPI_CART;
        case Kind::graph: return MPI_GRAPH;
        case Kind::distributed_graph: break;
    }
    return MPI_DIST_GRAPH;
}

const comm::Cartesian& cartesian_of(const Communicator& communicator) {
    return topology_as<comm::Cartesian>(communicator, Kind::cartesian, "MPI_Cart_create");
}

const comm::Graph& graph_of(const Communicator& communicator) {
    return topology_as<comm::Graph>(communicator, Kind::graph, "MPI_Graph_create");
}

const comm::DistributedGraph& distributed_graph_of(const Communicator& communicator) {
    return topology_as<comm::DistributedGraph>(communicator, Kind::distributed_graph, "MPI_Dist_graph_create");
}

int rank_among_first(Communicator& communicator, int nodes) {
    return intra(communicator).rank() < nodes ? communicator.rank() : MPI_UNDEFINED;
}

void copy_truncated(std::span<const int> from, std::span<int> to) {
    std::copy_n(from.begin(), std::min(from.size(), to.size()), to.begin());
}

std::vector<comm::Cartesian::Dimension> dimensions_of(std::span<const int> lengths, std::span<const int> periods) {
    std::vector<comm::Cartesian::Dimension> dimensions(lengths.size());
    for (std::size_t index = 0; index < lengths.size(); ++index)
        dimensions[index] = {lengths[index], periods[index] != 0};
    return dimensions;
}

int dimension_count(const Communicator& communicator) {
    return static_cast<int>(cartesian_of(communicator).dimensions().size());
}

int dimensions_within(const Communicator& communicator, int capacity) {
    const int count = dimension_count(communicator);
    if (capacity < count) fail(ErrorClass::arg, "maxdims is {}, and the grid has {} dimensions", capacity, count);
    return count;
}

void describe_cartesian(const Communicator& communicator, std::span<int> lengths, std::span<int> periods,
                        std::span<int> coordinates) {
    const comm::Cartesian& grid = cartesian_of(communicator);
    for (std::size_t index = 0; index < grid.dimensions().size(); ++index) {
        lengths[index] = grid.dimensions()[index].length;
        periods[index] = grid.dimensions()[index].periodic;
    }
    grid.coordinates_of(communicator.rank(), coordinates);
}

int shifted(const Communicator& communicator, int dimension, Count steps) {
    const int count = dimension_count(communicator);
    if (dimension < 0 || dimension >= count) {
        fail(ErrorClass::arg, "direction is {}, and the grid's {} dimensions count from 0", dimension, count);
    }
    const int rank = cartesian_of(communicator).shifted(dimension, steps);
    return rank == comm::no_neighbour ? MPI_PROC_NULL : rank;
}

Ref<Communicator> subgrid(Communicator& parent, LazyInts kept) {
    const std::span<const int> flags = kept.get(dimension_count(parent));
    return comm::create_subgrid(parent, cartesian_of(parent), std::vector<bool>(flags.begin(), flags.end()));
}

const int* edges_for(std::span<const int> index, LazyInts edges) {
    return edges.get(index.empty() ? 0 : std::max(0, index.back())).data();
}

std::span<const int> graph_neighbours(const Communicator& communicator, int rank) {
    return graph_of(communicator).neighbours_of(checked_rank(communicator.size(), rank, "rank"));
}

Ref<Communicator> dist_graph_adjacent(Communicator& parent, std::span<const int> sources, Weights source_weights,
                                      std::span<const int> destinations, Weights destination_weights) {
    check_neighbours(intra(parent), sources, source_weights, "one of sources");
    check_neighbours(parent, destinations, destination_weights, "one of destinations");
    const bool weighted = source_weights && destination_weights;
    if (source_weights.has_value() != destination_weights.has_value()) {
        throw Error(ErrorClass::arg, "only one of sourceweights and destweights is MPI_UNWEIGHTED",
                    "pass MPI_WEIGHTS_EMPTY for a side of a weighted graph that has no edges");
    }
    return comm::create_dist_graph_adjacent(parent, neighbours_from(sources, source_weights),
                                            neighbours_from(destinations, destination_weights), weighted);
}

int edge_count(std::span<const int> degrees) {
    Count edges = 0;
    for (const int degree : degrees) edges += not_negative(degree, "one of degrees", ErrorClass::arg);
    if (edges > INT_MAX) fail(ErrorClass::arg, "the degrees add up to {}, which an int cannot hold", edges);
    return static_cast<int>(edges);
}

Ref<Communicator> dist_graph_from_edges(Communicator& parent, std::span<const int> sources,
                                        std::span<const int> degrees, std::span<const int> destinations,
                                        Weights weights) {
    check_neighbours(intra(parent), sources, std::nullopt, "one of sources");
    check_neighbours(parent, destinations, weights, "one of destinations");
    std::vector<comm::GraphEdge> edges;
    edges.reserve(destinations.size());
    for (std::size_t node = 0; node < sources.size(); ++node) {
        for (int left = degrees[node]; left > 0; --left) {
            const std::size_t edge = edges.size();
            edges.push_back({sources[node], destinations[edge], weights ? (*weights)[edge] : 0});
        }
    }
    return comm::create_dist_graph(parent, edges, weights.has_value());
}

}  // namespace weir::calls
