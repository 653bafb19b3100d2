#include "base/os/limits.hpp"

#include <grp.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <vector>

namespace weir::limits {
namespace {

TEST(ProcessStatus, IsReadForAUserInManyGroups) {
    constexpr int not_permitted = 77;
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
        std::vector<gid_t> groups(2000);
        std::iota(groups.begin(), groups.end(), 10'000);
        if (setgroups(groups.size(), groups.data()) != 0) _exit(not_permitted);
        _exit(process_status("Threads:") >= 1 ? 0 : 1);
    }
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFEXITED(status));
    if (WEXITSTATUS(status) == not_permitted) GTEST_SKIP() << "this user may not set groups";
    EXPECT_EQ(WEXITSTATUS(status), 0);
}

}  // namespace
}  // namespace weir::limits
