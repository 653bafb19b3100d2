#include "p2p/flow/budget_growth.hpp"

#include <gtest/gtest.h>

namespace weir::p2p {
namespace {

Count host_total() { return 64 * mib; }
Count host_available_now = 0;
Count host_available() { return host_available_now; }

class BudgetGrowthTest : public testing::Test {
protected:
    BudgetGrowthTest() { host_available_now = host_total(); }
    HostMemory host(int sharing_ranks = 16) { return {grown_, sharing_ranks, 16, host_total, host_available}; }

    Budget first{0};
    Budget other{0};

private:
    std::atomic<Count> grown_ = 0;
};

TEST_F(BudgetGrowthTest, TheRanksOfAHostShareHalfOfItsMemory) {
    BudgetGrowth one(first, false, host());
    BudgetGrowth another(other, false, host());
    EXPECT_FALSE(one.grow(33 * mib));
    ASSERT_TRUE(one.grow(20 * mib));
    EXPECT_FALSE(another.possible(13 * mib));
    EXPECT_TRUE(another.grow(12 * mib));
    EXPECT_EQ(first.limit() + other.limit(), 32 * mib);
}

TEST_F(BudgetGrowthTest, UnusedGrowthGoesBackNearTheCeiling) {
    BudgetGrowth one(first, false, host());
    BudgetGrowth another(other, false, host());
    ASSERT_TRUE(one.grow(20 * mib));
    ASSERT_FALSE(another.possible(20 * mib));
    EXPECT_TRUE(one.shrink_if_needed());
    EXPECT_TRUE(another.grow(20 * mib));
}

TEST_F(BudgetGrowthTest, GrowthStopsBeforeTheHostRunsOut) {
    host_available_now = 10 * mib;
    BudgetGrowth one(first, false, host());
    EXPECT_FALSE(one.possible(9 * mib));
    EXPECT_TRUE(one.possible(8 * mib));
}

TEST_F(BudgetGrowthTest, ARankThatSharesNoMemoryGoesByWhatIsFree) {
    BudgetGrowth alone(first, false, host(1));
    EXPECT_TRUE(alone.possible(30 * mib));
    host_available_now = 30 * mib;
    EXPECT_TRUE(alone.possible(2 * mib));
    EXPECT_FALSE(alone.possible(3 * mib));
}

TEST_F(BudgetGrowthTest, AStrictBudgetStays) { EXPECT_FALSE(BudgetGrowth(first, true, host()).grow(1)); }

}  // namespace
}  // namespace weir::p2p
