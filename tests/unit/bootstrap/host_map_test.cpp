#include "bootstrap/host_map.hpp"

#include <gtest/gtest.h>

#include <random>

namespace weir::bootstrap {
namespace {

std::vector<int> hosts_in(const char* mapping, int ranks) {
    const std::optional<HostMap> map = HostMap::parse(mapping, ranks);
    std::vector<int> hosts;
    for (int rank = 0; map && rank < ranks; ++rank) hosts.push_back(map->host_of(rank));
    return hosts;
}

TEST(HostMap, ReadsWhatLaunchersWrite) {
    EXPECT_EQ(hosts_in("(vector,(0,2,2))", 6), (std::vector{0, 0, 1, 1, 0, 0}));
    EXPECT_EQ(hosts_in("(vector,(0,1,3),(1,2,1))", 5), (std::vector{0, 0, 0, 1, 2}));
    EXPECT_EQ(hosts_in("(vector,[(0,1,2),(1,1,1)]x2,(2,1,1))", 8), (std::vector{0, 0, 1, 0, 0, 1, 2, 0}));
    EXPECT_EQ(hosts_in("(vector,(0,2000000000,2000000000))", 2), (std::vector{0, 0}));
    for (const char* garbled :
         {"", "(vector)", "(vector,(0,0,1))", "(vector,(0,1,1)", "(vector,(-1,1,1))", "(vector,(0,1))"}) {
        EXPECT_FALSE(HostMap::parse(garbled, 2)) << garbled;
    }
}

TEST(HostMap, AgreesWithAPlainList) {
    std::mt19937 random(7);
    for (int round = 0; round < 500; ++round) {
        std::vector<int> hosts(1 + random() % 20);
        const unsigned kinds = 1 + random() % 4;
        for (int& host : hosts) host = static_cast<int>(random() % kinds);
        const HostMap map(hosts);
        for (int rank = 0; rank < std::ssize(hosts); ++rank) {
            std::vector<int> same_host;
            for (int other = 0; other < std::ssize(hosts); ++other) {
                if (hosts[other] == hosts[rank]) same_host.push_back(other);
            }
            ASSERT_EQ(map.host_of(rank), hosts[rank]);
            ASSERT_EQ(map.ranks_on_same_host(rank), same_host);
            ASSERT_EQ(map.one_host(), same_host.size() == hosts.size());
        }
    }
}

}  // namespace
}  // namespace weir::bootstrap
