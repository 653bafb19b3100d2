#include "comm/topology/virtual_topology.hpp"

#include <gtest/gtest.h>

#include <climits>

#include "base/core/error.hpp"

namespace weir::comm {
namespace {

using Ints = std::vector<int>;

TEST(Cartesian, ListsTheLowerThenTheUpperNeighbourOfEachDimension) {
    const Cartesian grid({{3, false}, {1, true}, {2, true}, {1, false}}, 1);
    const Ints expected{no_neighbour, 3, 1, 1, 0, 0, no_neighbour, no_neighbour};
    EXPECT_EQ(Ints(grid.sources().begin(), grid.sources().end()), expected);
    EXPECT_EQ(Ints(grid.destinations().begin(), grid.destinations().end()), expected);
}

TEST(Cartesian, ShiftsByAnyDistance) {
    const Cartesian ring({{5, true}}, 4);
    EXPECT_EQ(ring.shifted(0, INT_MAX), 1);
    EXPECT_EQ(ring.shifted(0, INT_MIN), 1);
    EXPECT_EQ(ring.shifted(0, -Count{INT_MIN}), 2);
}

TEST(Cartesian, SlicesThroughItsOwnRank) {
    const Cartesian grid({{2, false}, {3, false}, {2, false}}, 9);
    EXPECT_EQ(grid.slice({true, false, true}), (Ints{2, 3, 8, 9}));
    EXPECT_EQ(grid.slice({false, true, false}), (Ints{7, 9, 11}));
}

}  // namespace
}  // namespace weir::comm
