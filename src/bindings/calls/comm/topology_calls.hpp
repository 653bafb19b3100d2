#pragma once

// The calls on Cartesian, graph and distributed graph topologies.

#include "bindings/calls/comm/comm_calls.hpp"
#include "comm/topology/dims_create.hpp"
#include "comm/topology/topology_create.hpp"

namespace weir::calls {

/// Empty for MPI_UNWEIGHTED.
using Weights = std::optional<std::span<const int>>;

int topology_code(const comm::Communicator& communicator);
/// The next three throw unless the communicator has the kind of topology that they return.
const comm::Cartesian& cartesian_of(const comm::Communicator& communicator);
const comm::Graph& graph_of(const comm::Communicator& communicator);
const comm::DistributedGraph& distributed_graph_of(const comm::Communicator& communicator);

/// This process's rank in a topology of `nodes` nodes, or MPI_UNDEFINED if it is left out.
int rank_among_first(comm::Communicator& communicator, int nodes);
inline int length_of(std::span<const int> list) { return static_cast<int>(list.size()); }
void copy_truncated(std::span<const int> from, std::span<int> to);

std::vector<comm::Cartesian::Dimension> dimensions_of(std::span<const int> lengths, std::span<const int> periods);
int dimension_count(const comm::Communicator& communicator);
/// Returns the number of dimensions, and throws if that exceeds the capacity of the user's arrays.
int dimensions_within(const comm::Communicator& communicator, int capacity);
void describe_cartesian(const comm::Communicator& communicator, std::span<int> lengths, std::span<int> periods,
                        std::span<int> coordinates);
int shifted(const comm::Communicator& communicator, int dimension, Count steps);
Ref<comm::Communicator> subgrid(comm::Communicator& parent, LazyInts kept);

const int* edges_for(std::span<const int> index, LazyInts edges);
std::span<const int> graph_neighbours(const comm::Communicator& communicator, int rank);

Ref<comm::Communicator> dist_graph_adjacent(comm::Communicator& parent, std::span<const int> sources,
                                            Weights source_weights, std::span<const int> destinations,
                                            Weights destination_weights);
int edge_count(std::span<const int> degrees);
Ref<comm::Communicator> dist_graph_from_edges(comm::Communicator& parent, std::span<const int> sources,
                                              std::span<const int> degrees, std::span<const int> destinations,
                                              Weights weights);

}  // namespace weir::calls
