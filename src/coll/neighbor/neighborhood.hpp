#pragma once

#include <span>
#include <vector>

#include "base/memory/ref.hpp"

namespace weir::coll {

/// One rank's edges, in an order that all ranks share: by the distance from source to destination round the ring
/// of ranks. The earliest unfinished edge is then in flight at both ends, so the in-flight limit cannot deadlock.
struct Neighborhood : RefCounted {
    struct Edge {
        int rank;
        int block;
    };

    /// Negative ranks stand for no neighbour. On a grid the neighbours come in pairs, and what is sent to one side
    /// arrives from the other.
    Neighborhood(int rank, int size, std::span<const int> sources, std::span<const int> destinations, bool grid);

    std::vector<Edge> incoming;
    std::vector<Edge> outgoing;
    int incoming_blocks;
    int outgoing_blocks;
};

}  // namespace weir::coll
