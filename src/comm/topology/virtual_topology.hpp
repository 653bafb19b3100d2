#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/memory/ref.hpp"

namespace weir::comm {

/// Stands for MPI_PROC_NULL, beyond the end of a dimension that is not periodic.
inline constexpr int no_neighbour = -3;

/// A communicator's virtual topology, as one rank sees it. A topology never changes, so duplicates share it.
class Topology : public RefCounted {
public:
    enum class Kind : std::uint8_t { cartesian, graph, distributed_graph };

    [[nodiscard]] Kind kind() const { return kind_; }

    /// The neighbours in the order of a neighbourhood collective's blocks. A rank may be listed more than once.
    /// In a graph, the n-th block sent to a neighbour is the n-th that it receives from this rank. On a grid, block `i`
    /// is sent to the neighbour's block `i ^ 1`, which matters where a periodic dimension has one or two ranks.
    [[nodiscard]] std::span<const int> sources() const { return sources_; }
    [[nodiscard]] std::span<const int> destinations() const { return destinations_; }

protected:
    explicit Topology(Kind kind) : kind_(kind) {}

    std::vector<int> sources_;
    std::vector<int> destinations_;

private:
    Kind kind_;
};

/// A grid whose ranks are in row-major order.
class Cartesian : public Topology {
public:
    struct Dimension {
        int length;
        bool periodic;
    };

    /// Throws unless the lengths are positive and the grid has at most `ranks` nodes.
    static int count_nodes(std::span<const Dimension> dimensions, int ranks);

    Cartesian(std::vector<Dimension> dimensions, int own_rank);

    [[nodiscard]] std::span<const Dimension> dimensions() const { return dimensions_; }
    /// Both take one coordinate per dimension. Coordinates in periodic dimensions wrap round.
    [[nodiscard]] int rank_at(std::span<const int> coordinates) const;
    void coordinates_of(int rank, std::span<int> coordinates) const;
    /// The rank that lies `steps` from this rank along a dimension, or `no_neighbour`.
    [[nodiscard]] int shifted(int dimension, std::int64_t steps) const;
    /// The ranks whose coordinates differ from this rank's in the kept dimensions only, in ascending order.
    [[nodiscard]] std::vector<int> slice(const std::vector<bool>& kept) const;

private:
    std::vector<Dimension> dimensions_;
    /// How far apart the ranks of two neighbours are, along each dimension.
    std::vector<int> strides_;
    int own_rank_;
};

/// A graph that every rank holds whole, in the form that MPI_Graph_create takes.
class Graph : public Topology {
public:
    /// Throws unless the graph has at most `ranks` nodes, `index` never decreases, and every edge leads to a node.
    static void check(std::span<const int> index, const int* edges, int ranks);

    Graph(std::span<const int> index, const int* edges, int own_rank);

    [[nodiscard]] std::span<const int> index() const { return index_; }
    [[nodiscard]] std::span<const int> edges() const { return edges_; }
    [[nodiscard]] std::span<const int> neighbours_of(int rank) const;

private:
    std::vector<int> index_;
    std::vector<int> edges_;
};

/// A graph of which each rank holds its own edges only.
class DistributedGraph : public Topology {
public:
    struct Neighbours {
        std::vector<int> ranks;
        /// Empty in a graph that has no weights.
        std::vector<int> weights;
    };

    DistributedGraph(Neighbours sources, Neighbours destinations, bool weighted);

    [[nodiscard]] bool weighted() const { return weighted_; }
    [[nodiscard]] std::span<const int> source_weights() const { return source_weights_; }
    [[nodiscard]] std::span<const int> destination_weights() const { return destination_weights_; }

private:
    std::vector<int> source_weights_;
    std::vector<int> destination_weights_;
    bool weighted_;
};

}  // namespace weir::comm
