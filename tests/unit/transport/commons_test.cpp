#include "transport/commons.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "transport/shm/depot.hpp"

namespace weir::transport::shm {
namespace {

TEST(Commons, LeasesDoNotOverlapAndComeBack) {
    std::atomic<std::uint64_t> rented = 0;
    std::vector<std::byte> memory(Commons::lots * cache_line);
    Commons commons(rented, memory);
    const Commons::Lease first = commons.rent(3);
    const Commons::Lease rest = commons.rent(Commons::lots - 4);
    EXPECT_EQ(commons.memory_of(rest).data(), memory.data() + 3 * cache_line);
    EXPECT_EQ(commons.rent(2).count, 0);
    commons.give_back(first);
    EXPECT_EQ(commons.rent(4).count, 0) << "the free lots are not in one run";
    commons.give_back(rest);
    EXPECT_EQ(commons.memory_of(commons.rent(Commons::lots)).size(), memory.size());
}

TEST(Depot, PrefersWhatItHasReadAndLeavesLotsForTables) {
    std::atomic<std::uint64_t> rented = 0;
    std::vector<std::byte> memory(Commons::lots * cache_line);
    Commons commons(rented, memory);
    Depot sender(commons, 0.5);
    Depot receiver(commons, 0.99);
    const Commons::Lease message = sender.rent(cache_line + 1);
    EXPECT_EQ(message.count, 2);
    receiver.give_back(message);
    EXPECT_EQ(receiver.rent(2 * cache_line).first, message.first);

    int leases = 0;
    while (receiver.rent(1).count == 1) ++leases;
    EXPECT_EQ(leases, Commons::lots - Depot::first_lot - 2);
    EXPECT_EQ(commons.rent(Depot::first_lot).count, Depot::first_lot);
    EXPECT_EQ(rented, UINT64_MAX);
}

}  // namespace
}  // namespace weir::transport::shm
