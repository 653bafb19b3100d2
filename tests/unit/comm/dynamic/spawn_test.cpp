#include "comm/dynamic/spawn.hpp"

#include <gtest/gtest.h>

#include "base/core/error.hpp"

namespace weir::comm {
namespace {

TEST(Soft, AllowsTheLargestListedNumberThatFits) {
    EXPECT_EQ(largest_allowed("1:4", 9), 4);
    EXPECT_EQ(largest_allowed("1:4", 3), 3);
    EXPECT_EQ(largest_allowed(" 2:10:2 , 7", 7), 7);
    EXPECT_EQ(largest_allowed("2:10:2,7", 9), 8);
    EXPECT_EQ(largest_allowed("11:2:-4", 6), 3);
    EXPECT_EQ(largest_allowed("-2147483648:2147483647:3", 5), 4);
    EXPECT_EQ(largest_allowed("5,4:1", 4), 0);
    for (const char* garbled : {"", "1:", "a", "1:2:0", "1:2:1:1", "1,,2", "99999999999"}) {
        EXPECT_THROW((void)largest_allowed(garbled, 4), Error) << garbled;
    }
}

}  // namespace
}  // namespace weir::comm
