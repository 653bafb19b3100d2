#include <gtest/gtest.h>

#include "transport/tcp/contact_address.hpp"

namespace weir::transport::tcp {
namespace {

Address at(const char* written) { return Address::from_text(written).value_or(Address{}); }
Subnet subnet(const char* written) { return Subnet::from_text(written).value_or(Subnet{at("0.0.0.1"), 32}); }

TEST(Subnet, HoldsTheAddressesOfItsPrefix) {
    EXPECT_TRUE(subnet("10.1.0.0/15").contains(at("10.0.255.3")));
    EXPECT_FALSE(subnet("10.1.0.0/16").contains(at("10.0.255.3")));
    EXPECT_TRUE(subnet("fd00:1::/32").contains(at("fd00:1::7")));
    EXPECT_FALSE(subnet("::/0").contains(at("10.0.0.1")));
    EXPECT_FALSE(Subnet::from_text("10.0.0.0/33"));
    EXPECT_FALSE(Subnet::from_text("eth0"));
}

TEST(Addresses, AreOrderedSharedSubnetFirstWithoutThisHostsOwn) {
    const std::vector<Interface> own{{"docker0", subnet("172.17.0.1/16")}, {"ib0", subnet("10.2.0.1/24")}};
    EXPECT_EQ(order_addresses({at("172.17.0.1"), at("192.0.2.9"), at("10.2.0.2")}, own),
              (std::vector{at("10.2.0.2"), at("192.0.2.9")}));
    EXPECT_EQ(order_addresses({at("10.2.0.1")}, own), std::vector{at("10.2.0.1")});
}

TEST(ContactAddress, SurvivesARoundTripThroughTextAndFitsAPortName) {
    ContactAddress contact{
        sanitized_host_name("node 1,a=b"), 65535, 12, Secret{{1, 2}}, {at("10.0.0.1"), at("fd00::1")}};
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
