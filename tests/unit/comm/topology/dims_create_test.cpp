#include "comm/topology/dims_create.hpp"

#include <gtest/gtest.h>

#include <climits>

#include "base/core/error.hpp"

namespace weir::comm {
namespace {

using Ints = std::vector<int>;

Ints balanced(int nodes, Ints dims) {
    dims_create(nodes, dims);
    return dims;
}

/// The negated spread, then the lengths from the smallest up. Higher is better.
std::pair<int, Ints> rating(const Ints& dims) { return {dims.back() - dims.front(), {dims.rbegin(), dims.rend()}}; }

/// Tries every descending factorisation, and keeps the best.
void search_all(int rest, std::size_t factors, Ints& trial, Ints& best) {
    if (trial.size() == factors) {
        if (rest == 1 && (best.empty() || rating(trial) > rating(best))) best = trial;
        return;
    }
    for (int factor = 1; factor <= (trial.empty() ? rest : std::min(rest, trial.back())); ++factor) {
        if (rest % factor != 0) continue;
        trial.push_back(factor);
        search_all(rest / factor, factors, trial, best);
        trial.pop_back();
    }
}

TEST(Dims, AgreeWithAnExhaustiveSearch) {
    for (int nodes = 1; nodes <= 1500; ++nodes) {
        for (std::size_t factors = 1; factors <= 6; ++factors) {
            Ints trial;
            Ints best;
            search_all(nodes, factors, trial, best);
            ASSERT_EQ(balanced(nodes, Ints(factors)), best) << nodes << " nodes";
        }
    }
}

TEST(Dims, HandleTheLargestNumbers) {
    EXPECT_EQ(balanced(INT_MAX, Ints(3)), (Ints{INT_MAX, 1, 1}));
    EXPECT_EQ(balanced(1290 * 1290 * 1290, Ints(3)), Ints(3, 1290));
    Ints twos(30, 2);
    twos.resize(100, 1);
    EXPECT_EQ(balanced(1 << 30, Ints(100)), twos);
    const int with_most_divisors = 2095133040;
    for (int factors = 1; factors <= 40; ++factors) {
        Count product = 1;
        for (const int extent : balanced(with_most_divisors, Ints(factors))) product *= extent;
        EXPECT_EQ(product, with_most_divisors);
    }
}

TEST(Dims, PreferTheHigherOfTwoEqualSpreads) {
    EXPECT_EQ(balanced(5040, Ints(3)), (Ints{21, 16, 15}));
    EXPECT_EQ(balanced(98784, Ints(5)), (Ints{14, 14, 9, 8, 7}));
}

TEST(Dims, KeepTheGivenExtents) {
    EXPECT_EQ(balanced(24, {0, 2, 0}), (Ints{4, 2, 3}));
    EXPECT_EQ(balanced(1, {}), Ints{});
    EXPECT_THROW(balanced(7, {0, 3, 0}), Error);
    EXPECT_THROW(balanced(12, {2, 3}), Error);
    EXPECT_THROW(balanced(12, {-1, 0}), Error);
    EXPECT_THROW(balanced(0, {0}), Error);
    EXPECT_THROW(balanced(4, {65536, 65536, 0}), Error);
}

}  // namespace
}  // namespace weir::comm
