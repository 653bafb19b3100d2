#include "p2p/protocol/request_table.hpp"

#include <gtest/gtest.h>

namespace weir::p2p {
namespace {

TEST(RequestTable, AStaleOrMadeUpIdFindsNothing) {
    RequestTable<int> table(0xffffffff);
    int first = 0;
    int second = 0;
    const RequestId stale = table.issue(first);
    EXPECT_EQ(table.find(stale), &first);
    table.revoke(stale);
    const RequestId fresh = table.issue(second);
    EXPECT_EQ(table.find(fresh), &second);
    for (const RequestId bad : {stale, RequestId{0}, fresh + 1, ~RequestId{0}}) EXPECT_EQ(table.find(bad), nullptr);
}

}  // namespace
}  // namespace weir::p2p
