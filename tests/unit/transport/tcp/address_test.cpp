#include <gtest/gtest.h>

#include <random>

#include "bootstrap/host_map.hpp"
#include "transport/tcp/contact_address.hpp"

namespace weir::transport::tcp {
namespace {

using bootstrap::HostMap;

Address at(const char* written) { return Address::from_text(written).value_or(Address{}); }
Subnet subnet(const char* written) { return Subnet::from_text(written).value_or(Subnet{at("0.0.0.1"), 32}); }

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
            std::vector<int> beside;
            for (int other = 0; other < std::ssize(hosts); ++other) {
                if (hosts[other] == hosts[rank]) beside.push_back(other);
            }
            ASSERT_EQ(map.host_of(rank), hosts[rank]);
            ASSERT_EQ(map.ranks_on_same_host(rank), beside);
            ASSERT_EQ(map.one_host(), beside.size() == hosts.size());
        }
    }
}

TEST(Subnet, HoldsTheAddressesOfItsPrefix) {
    EXPECT_TRUE(subnet("10.1.0.0/15").contains(at("10.0.255.3")));
    EXPECT_FALSE(subnet("10.1.0.0/16").contains(at("10.0.255.3")));
    EXPECT_TRUE(subnet("fd00:1::/32").contains(at("fd00:1::7")));
    EXPECT_FALSE(subnet("::/0").contains(at("10.0.0.1")));
    EXPECT_FALSE(Subnet::from_text("10.0.0.0/33"));
    EXPECT_FALSE(Subnet::from_text("eth0"));
}

TEST(Addresses, ThoseOfASharedSubnetComeFirstAndOwnOnesNever) {
    const std::vector<Interface> own{{"docker0", subnet("172.17.0.1/16")}, {"ib0", subnet("10.2.0.1/24")}};
    EXPECT_EQ(rank_addresses({at("172.17.0.1"), at("192.0.2.9"), at("10.2.0.2")}, own),
              (std::vector{at("10.2.0.2"), at("192.0.2.9")}));
    EXPECT_EQ(rank_addresses({at("10.2.0.1")}, own), std::vector{at("10.2.0.1")});
}

TEST(Card, ComesBackFromItsTextAndFitsAPortName) {
    ContactAddress contact{plain_host_name("node 1,a=b"), 65535, 12, Secret{{1, 2}}, {at("10.0.0.1"), at("fd00::1")}};
    EXPECT_EQ(contact.host, "node_1_a_b");
    const ContactAddress read = ContactAddress::from_text(contact.to_text()).value_or(ContactAddress{});
    EXPECT_EQ(read.to_text(), contact.to_text());
    EXPECT_EQ(read.addresses, contact.addresses);

    contact.addresses.resize(100, at("2001:db8:1:2:3:4:5:6"));
    EXPECT_LE(contact.to_text().size(), ContactAddress::max_length);
    for (const char* garbled :
         {"", "tcp2,h,1,0,-,10.0.0.1", "tcp1,h,65536,0,-,10.0.0.1", "tcp1,h,1,0,-", "tcp1,h,1,0,x,::1"}) {
        EXPECT_FALSE(ContactAddress::from_text(garbled)) << garbled;
    }
}

}  // namespace
}  // namespace weir::transport::tcp
