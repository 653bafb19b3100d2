#pragma once

// The collective calls that make a communicator with a topology. Ranks keep their order.
// Each call returns null on a rank that is left out.

#include "comm/communicator.hpp"

namespace weir::comm {

[[nodiscard]] Ref<Communicator> create_cartesian(Communicator& parent, std::vector<Cartesian::Dimension> dimensions);
/// MPI_Cart_sub. `grid` is the parent's topology. With no dimension kept, each rank gets a grid of its own.
[[nodiscard]] Ref<Communicator> create_subgrid(Communicator& parent, const Cartesian& grid,
                                               const std::vector<bool>& kept);
[[nodiscard]] Ref<Communicator> create_graph(Communicator& parent, std::span<const int> index, const int* edges);

/// Every rank gives its own neighbours.
[[nodiscard]] Ref<Communicator> create_dist_graph_adjacent(Communicator& parent, DistributedGraph::Neighbours sources,
                                                           DistributedGraph::Neighbours destinations, bool weighted);

struct GraphEdge {
    int source;
    int destination;
    int weight;
};

/// Any rank may give any edge. Neighbours are ordered by the rank that gave the edge, then as that rank listed them.
[[nodiscard]] Ref<Communicator> create_dist_graph(Communicator& parent, std::span<const GraphEdge> edges,
                                                  bool weighted);

}  // namespace weir::comm
