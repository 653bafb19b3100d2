#include "transport/shm/home_core.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <vector>

namespace weir::transport::shm {
namespace {

cpu_set_t affinity() {
    cpu_set_t allowed{};
    EXPECT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    return allowed;
}

bool affinity_is(const cpu_set_t& expected) {
    const cpu_set_t allowed = affinity();
    return CPU_EQUAL(&allowed, &expected);
}

TEST(HomeCores, TakeEvenRunsOfRanksWithTheShortestFirst) {
    for (int cores = 2; cores < 20; ++cores) {
        for (int ranks = cores + 1; ranks < 70; ++ranks) {
            std::vector<int> homes(ranks);
            for (int local_rank = 0; local_rank < ranks; ++local_rank)
                homes[local_rank] = HomeCore::index_for(local_rank, ranks, cores);
            ASSERT_TRUE(std::ranges::is_sorted(homes));
            ASSERT_EQ(std::ranges::count(homes, 0), ranks / cores);
            ASSERT_EQ(homes.back(), cores - 1);
            for (int core = 1; core < cores; ++core) {
                const auto extra = std::ranges::count(homes, core) - ranks / cores;
                ASSERT_TRUE(extra == 0 || extra == 1) << ranks << " ranks on " << cores;
            }
        }
    }
}

TEST(HomeCores, LeaveTheAffinityAsItWas) {
    const cpu_set_t before = affinity();
    const int cores = CPU_COUNT(&before);
    if (cores < 2) GTEST_SKIP() << "there is one core";
    EXPECT_FALSE(HomeCore(0, 2 * cores, cores + 1).exists()) << "the rank is bound to some of the cores";
    HomeCore home(2 * cores - 1, 2 * cores, cores);
    ASSERT_TRUE(home.exists());
    home.migrate();
    EXPECT_TRUE(home.exists());
    EXPECT_TRUE(affinity_is(before));

    cpu_set_t bound{};
    CPU_SET(sched_getcpu(), &bound);
    ASSERT_EQ(sched_setaffinity(0, sizeof bound, &bound), 0);
    home.migrate();
    EXPECT_FALSE(home.exists());
    EXPECT_TRUE(affinity_is(bound));
    ASSERT_EQ(sched_setaffinity(0, sizeof before, &before), 0);
}

}  // namespace
}  // namespace weir::transport::shm
