#include "coll/neighbor/neighborhood.hpp"

#include <algorithm>

#include "base/core/count.hpp"

namespace weir::coll {
namespace {

/// `direction` is 1 for destinations and -1 for sources. Edges between the same two ranks keep their order.
std::vector<Neighborhood::Edge> edges_by_distance(int rank, int size, std::span<const int> neighbors, int direction,
                                                  bool swap_pairs) {
    std::vector<Neighborhood::Edge> edges;
    edges.reserve(neighbors.size());
    for (int index = 0; index < static_cast<int>(neighbors.size()); ++index) {
        const int block = swap_pairs ? index ^ 1 : index;
        if (neighbors[block] >= 0) edges.push_back({neighbors[block], block});
    }
    const auto distance = [=](int neighbor) { return (Count{direction} * (neighbor - rank) + size) % size; };
    std::stable_sort(edges.begin(), edges.end(), [&](auto a, auto b) { return distance(a.rank) < distance(b.rank); });
    return edges;
}

}  // namespace

Neighborhood::Neighborhood(int rank, int size, std::span<const int> sources, std::span<const int> destinations,
                           bool grid)
    : incoming(edges_by_distance(rank, size, sources, -1, grid)),
      outgoing(edges_by_distance(rank, size, destinations, 1, false)),
      incoming_blocks(static_cast<int>(sources.size())),
      outgoing_blocks(static_cast<int>(destinations.size())) {}

}  // namespace weir::coll
