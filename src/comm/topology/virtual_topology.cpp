#include "comm/topology/virtual_topology.hpp"

#include <optional>

#include "base/core/error.hpp"

namespace weir::comm {
namespace {

std::optional<int> wrap(Count coordinate, Cartesian::Dimension dimension) {
    const Count length = dimension.length;
    if (!dimension.periodic && (coordinate < 0 || coordinate >= length)) return std::nullopt;
    return static_cast<int>((coordinate % length + length) % length);
}

}  // namespace

int Cartesian::count_nodes(std::span<const Dimension> dimensions, int ranks) {
    Count nodes = 1;
    for (const Dimension& dimension : dimensions) {
        if (dimension.length < 1) fail(ErrorClass::dims, "a dimension cannot have the extent {}", dimension.length);
        nodes *= dimension.length;
        if (nodes > ranks) {
            throw Error(ErrorClass::arg,
                        text("the grid has at least {} nodes, and the communicator has {} ranks", nodes, ranks),
                        "start more ranks, or let MPI_Dims_create choose the extents");
        }
    }
    return static_cast<int>(nodes);
}

Cartesian::Cartesian(std::vector<Dimension> dimensions, int own_rank)
    : Topology(Kind::cartesian),
      dimensions_(std::move(dimensions)),
      strides_(dimensions_.size(), 1),
      own_rank_(own_rank) {
    const int count = static_cast<int>(dimensions_.size());
    for (int dimension = count - 1; dimension > 0; --dimension) {
        strides_[dimension - 1] = strides_[dimension] * dimensions_[dimension].length;
    }
    for (int dimension = 0; dimension < count; ++dimension) {
        sources_.push_back(shifted(dimension, -1));
        sources_.push_back(shifted(dimension, +1));
    }
    destinations_ = sources_;
}

int Cartesian::rank_at(std::span<const int> coordinates) const {
    int rank = 0;
    for (std::size_t dimension = 0; dimension < dimensions_.size(); ++dimension) {
        const auto coordinate = wrap(coordinates[dimension], dimensions_[dimension]);
        if (!coordinate) {
            fail(ErrorClass::arg, "coordinate {} is outside dimension {}, which has the extent {} and is not periodic",
                 coordinates[dimension], dimension, dimensions_[dimension].length);
        }
        rank += *coordinate * strides_[dimension];
    }
    return rank;
}

void Cartesian::coordinates_of(int rank, std::span<int> coordinates) const {
    for (std::size_t dimension = 0; dimension < dimensions_.size(); ++dimension) {
        coordinates[dimension] = rank / strides_[dimension] % dimensions_[dimension].length;
    }
}

int Cartesian::shifted(int dimension, std::int64_t steps) const {
    const int from = own_rank_ / strides_[dimension] % dimensions_[dimension].length;
    const auto to = wrap(from + steps, dimensions_[dimension]);
    return to ? own_rank_ + (*to - from) * strides_[dimension] : no_neighbour;
}

std::vector<int> Cartesian::slice(const std::vector<bool>& kept) const {
    std::vector<int> own(dimensions_.size());
    coordinates_of(own_rank_, own);
    std::vector<int> ranks{0};
    for (std::size_t dimension = 0; dimension < dimensions_.size(); ++dimension) {
        const int first = kept[dimension] ? 0 : own[dimension];
        const int end = kept[dimension] ? dimensions_[dimension].length : first + 1;
        std::vector<int> longer;
        for (const int rank : ranks) {
            for (int at = first; at < end; ++at) longer.push_back(rank + at * strides_[dimension]);
        }
        ranks = std::move(longer);
    }
    return ranks;
}

void Graph::check(std::span<const int> index, const int* edges, int ranks) {
    const Count nodes = std::ssize(index);
    if (nodes > ranks) fail(ErrorClass::arg, "the graph has {} nodes, and the communicator has {} ranks", nodes, ranks);
    int edge = 0;
    for (int node = 0; node < nodes; ++node) {
        if (index[node] < edge) {
            fail(ErrorClass::arg, "index[{}] is {}, and the nodes before it have {} edges", node, index[node], edge);
        }
        for (; edge < index[node]; ++edge) {
            if (edges[edge] < 0 || edges[edge] >= nodes) {
                fail(ErrorClass::arg, "edges[{}] is {}, and the graph has {} nodes", edge, edges[edge], nodes);
            }
        }
    }
}

Graph::Graph(std::span<const int> index, const int* edges, int own_rank)
    : Topology(Kind::graph), index_(index.begin(), index.end()), edges_(edges, edges + index.back()) {
    const std::span<const int> own = neighbours_of(own_rank);
    sources_.assign(own.begin(), own.end());
    destinations_ = sources_;
}

std::span<const int> Graph::neighbours_of(int rank) const {
    return edges().first(index_[rank]).subspan(rank == 0 ? 0 : index_[rank - 1]);
}

DistributedGraph::DistributedGraph(Neighbours sources, Neighbours destinations, bool weighted)
    : Topology(Kind::distributed_graph),
      source_weights_(std::move(sources.weights)),
      destination_weights_(std::move(destinations.weights)),
      weighted_(weighted) {
    sources_ = std::move(sources.ranks);
    destinations_ = std::move(destinations.ranks);
}

}  // namespace weir::comm
