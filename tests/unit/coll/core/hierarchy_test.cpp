#include "coll/core/hierarchy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace weir::coll {
namespace {

/// Compares the Hierarchy with a plain list of each host's ranks.
void expect_hierarchy(const std::vector<int>& host_of) {
    const auto ranks = static_cast<int>(host_of.size());
    std::vector<int> names;
    std::vector<std::vector<int>> hosts;
    for (int rank = 0; rank < ranks; ++rank) {
        const std::size_t host = std::find(names.begin(), names.end(), host_of[rank]) - names.begin();
        if (host == names.size()) {
            names.push_back(host_of[rank]);
            hosts.emplace_back();
        }
        hosts[host].push_back(rank);
    }
    const Hierarchy hierarchy(ranks, [&](int rank) { return host_of[rank]; });
    ASSERT_EQ(hierarchy.hosts(), std::ssize(hosts));
    EXPECT_EQ(hierarchy.two_level(), hosts.size() > 1 && hosts.size() < host_of.size());
    int most = 0;
    for (int host = 0; host < hierarchy.hosts(); ++host) {
        ASSERT_EQ(hierarchy.ranks_on(host), std::ssize(hosts[host]));
        most = std::max(most, hierarchy.ranks_on(host));
        for (int index = 0; index < hierarchy.ranks_on(host); ++index) {
            ASSERT_EQ(hierarchy.rank_at({host, index}), hosts[host][index]);
            ASSERT_EQ(hierarchy.locate(hosts[host][index]).host, host);
            ASSERT_EQ(hierarchy.locate(hosts[host][index]).index, index);
        }
    }
    EXPECT_EQ(hierarchy.max_host_size(), most);
}

TEST(Hierarchy, BlocksThatRepeatAndAreCutOffAnywhere) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 300; ++trial) {
        std::vector<int> period;
        for (int host = 1 + static_cast<int>(random() % 5); host > 0; --host)
            period.insert(period.end(), 1 + random() % 3, host);
        std::vector<int> host_of(1 + random() % 30);
        for (std::size_t rank = 0; rank < host_of.size(); ++rank) host_of[rank] = period[rank % period.size()];
        expect_hierarchy(host_of);
    }
}

TEST(Hierarchy, AnyOrder) {
    std::mt19937 random(2);
    for (int trial = 0; trial < 300; ++trial) {
        std::vector<int> host_of(1 + random() % 12);
        const unsigned hosts = 1 + random() % 12;
        for (int& host : host_of) host = static_cast<int>(random() % hosts);
        expect_hierarchy(host_of);
    }
}

}  // namespace
}  // namespace weir::coll
