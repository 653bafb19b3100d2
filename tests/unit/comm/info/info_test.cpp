#include "comm/info/info.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace weir::comm {
namespace {

TEST(InfoKeys, StayInTheOrderInWhichTheyWereFirstSet) {
    std::mt19937 random(1);
    Info info;
    std::vector<std::string> order;
    for (int step = 0; step < 4000; ++step) {
        const std::string key = std::to_string(random() % 70);
        const auto place = std::find(order.begin(), order.end(), key);
        const bool shrinking = step / 500 % 2 == 1;
        if (random() % 8 < (shrinking ? 1 : 6)) {
            info.set(key, std::to_string(step));
            if (place == order.end()) order.push_back(key);
            ASSERT_EQ(*info.find(key), std::to_string(step));
        } else if (place != order.end()) {
            info.erase(key);
            order.erase(place);
            ASSERT_EQ(info.find(key), nullptr);
        }
        const std::vector<Info::Entry> entries = info.entries();
        ASSERT_EQ(info.size(), std::ssize(order));
        ASSERT_EQ(entries.size(), order.size());
        for (Count n = 0; n < info.size(); ++n) {
            ASSERT_EQ(info.nth_key(n), order[n]);
            ASSERT_EQ(entries[n].key, order[n]);
        }
    }
}

/// If the operations took quadratic time in all, this test would time out.
TEST(InfoKeys, MayBeVeryMany) {
    constexpr Count keys = 200'000;
    Info info;
    for (Count n = 0; n < keys; ++n) info.set(std::to_string(n), "value");
    Info copy(info.entries());
    for (Count n = 0; n < keys; ++n) {
        const std::string oldest = copy.nth_key(0);
        ASSERT_EQ(oldest, info.nth_key(n));
        copy.erase(oldest);
    }
    EXPECT_EQ(copy.size(), 0);
}

}  // namespace
}  // namespace weir::comm
