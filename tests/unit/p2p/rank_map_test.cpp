#include "p2p/rank_map.hpp"

#include <gtest/gtest.h>

namespace weir::p2p {
namespace {

TEST(RankMap, FindsRanksInRangesAndLists) {
    const RankMap falling({{0, 9}, {0, 6}, {0, 3}});
    EXPECT_EQ(falling[2], (ProcessId{0, 3}));
    EXPECT_EQ(falling.rank_of({0, 6}), 1);
    for (const ProcessId absent : {ProcessId{0, 0}, {0, 12}, {0, 7}, {1, 6}}) EXPECT_FALSE(falling.rank_of(absent));

    const RankMap listed({{0, 4}, {1, 4}, {0, 2}});
    EXPECT_EQ(listed[1], (ProcessId{1, 4}));
    EXPECT_EQ(listed.rank_of({0, 2}), 2);
    EXPECT_FALSE(listed.rank_of({1, 2}));
}

}  // namespace
}  // namespace weir::p2p
