#include <gtest/gtest.h>

#include <climits>
#include <functional>
#include <set>

#include "base/core/error.hpp"
#include "comm/attributes/attributes.hpp"
#include "comm/create/context_id.hpp"
#include "comm/dynamic/spawn.hpp"
#include "comm/topology/dims_create.hpp"
#include "comm/topology/virtual_topology.hpp"

namespace weir::comm {
namespace {

using Ints = std::vector<int>;

Ints balanced(int nodes, Ints dims) {
    dims_create(nodes, dims);
    return dims;
}

/// The spread, then the extents from the smallest up. Higher is better.
std::pair<int, Ints> rating(const Ints& dims) { return {dims.back() - dims.front(), {dims.rbegin(), dims.rend()}}; }

/// Tries every falling factorisation, and keeps the best.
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

TEST(ContextMint, NeverGivesAContextTwice) {
    std::set<p2p::Context> seen;
    const auto expect_new = [&](p2p::Context context) {
        for (const ContextKind kind : {ContextKind::point_to_point, ContextKind::collective, ContextKind::create_group,
                                       ContextKind::intercomm_create, ContextKind::disconnect, ContextKind::partitioned,
                                       ContextKind::from_group, ContextKind::from_groups}) {
            EXPECT_TRUE(seen.insert(context_for(context, kind)).second);
        }
    };
    // The last base wraps round, within the bits above the lane.
    for (const std::uint64_t base : {1000UL, 0x123456789abcdefUL, ~0UL - 10}) {
        expect_new(ContextAllocator(base, 0, 3).world());
        for (int rank = 0; rank < 3; ++rank) {
            ContextAllocator allocator(base, rank, 3);
            EXPECT_EQ(allocator.world(), ContextAllocator(base, 0, 3).world());
            for (int serial = 0; serial < 100; ++serial) expect_new(allocator.next());
        }
    }
}

TEST(DirectEnvelope, TellsApartKeysThatDifferInAnyOf59Bits) {
    const ProcessId sender{0xffffffff, 5};
    const p2p::Envelope plain = direct_envelope(sender, ContextKind::from_group, 0);
    for (int bit = 0; bit < 59; ++bit) {
        const p2p::Envelope other = direct_envelope(sender, ContextKind::from_group, std::uint64_t{1} << bit);
        EXPECT_FALSE(p2p::matches(plain, other)) << bit;
        EXPECT_GE(other.tag, 0);
    }
}

TEST(ContextMint, FailsRatherThanWrapRound) {
    ContextAllocator allocator(0, 0, 1 << 30);
    for (int serial = 1; serial < 1 << 15; ++serial) ASSERT_NE(allocator.next(), allocator.world());
    EXPECT_THROW((void)allocator.next(), Error);
}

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

TEST(Cartesian, ListsTheLowerThenTheUpperNeighbourOfEachDimension) {
    const Cartesian grid({{3, false}, {1, true}, {2, true}, {1, false}}, 1);
    const Ints expected{no_neighbour, 3, 1, 1, 0, 0, no_neighbour, no_neighbour};
    EXPECT_EQ(Ints(grid.sources().begin(), grid.sources().end()), expected);
    EXPECT_EQ(Ints(grid.destinations().begin(), grid.destinations().end()), expected);
}

TEST(Cartesian, ShiftsByAnyDistance) {
    const Cartesian ring({{5, true}}, 4);
    EXPECT_EQ(ring.shifted(0, INT_MAX), 1);
    EXPECT_EQ(ring.shifted(0, INT_MIN), 1);
    EXPECT_EQ(ring.shifted(0, -Count{INT_MIN}), 2);
}

TEST(Cartesian, SlicesThroughItsOwnRank) {
    const Cartesian grid({{2, false}, {3, false}, {2, false}}, 9);
    EXPECT_EQ(grid.slice({true, false, true}), (Ints{2, 3, 8, 9}));
    EXPECT_EQ(grid.slice({false, true, false}), (Ints{7, 9, 11}));
}

/// Runs `on_erase` as its delete callback, and copies values as they are.
class Scripted : public Keyval {
public:
    Scripted() : Keyval(ObjectKind::window) {}

    [[nodiscard]] std::optional<AttributeValue> copy(ObjectHandle /*from*/,
                                                     const AttributeValue& value) const override {
        return value;
    }
    void erase(ObjectHandle /*from*/, const AttributeValue& /*value*/) const override { on_erase(); }

    std::function<void()> on_erase = [] {};
};

const AttributeValue seven(AttributeValue::Form::address, 7);

TEST(AttributeValue, GivesCAPointerToWhatFortranSet) {
    const AttributeValue integer(AttributeValue::Form::integer, -5);
    const AttributeValue address(AttributeValue::Form::address, std::intptr_t{1} << 40);
    EXPECT_EQ(*static_cast<int*>(integer.for_c()), -5);
    EXPECT_EQ(integer.for_fortran(), -5);
    EXPECT_EQ(*static_cast<std::intptr_t*>(address.for_c()), std::intptr_t{1} << 40);
    EXPECT_EQ(AttributeValue(AttributeValue::Form::pointer, 64).for_c(), reinterpret_cast<void*>(64));
}

TEST(Attributes, SurviveCallbacksThatChangeThem) {
    const auto first = make_ref<Scripted>();
    const auto late = make_ref<Scripted>();
    Keyval::register_key(first);
    Keyval::register_key(late);
    Attributes attributes;
    Ints calls;
    first->on_erase = [&] {
        calls.push_back(1);
        attributes.erase(0, *first);
        EXPECT_THROW(attributes.set(0, *first, seven), Error);
        attributes.set(0, *late, seven);
    };
    late->on_erase = [&] { calls.push_back(2); };
    attributes.set(0, *first, seven);
    attributes.clear(0);
    EXPECT_EQ(calls, (Ints{1, 2}));
    EXPECT_TRUE(attributes.empty());
    first->free();
    late->free();
}

TEST(Keyval, LastsUntilItsLastAttributeIsGone) {
    const int number = Keyval::register_key(make_ref<Scripted>());
    Keyval& keyval = Keyval::find(number, Keyval::ObjectKind::window);
    EXPECT_THROW((void)Keyval::find(number, Keyval::ObjectKind::datatype), Error);
    Attributes attributes;
    attributes.set(0, keyval, seven);
    keyval.free();
    keyval.free();
    EXPECT_EQ(&Keyval::find(number, Keyval::ObjectKind::window), &keyval);
    attributes.erase(0, keyval);
    EXPECT_THROW((void)Keyval::find(number, Keyval::ObjectKind::window), Error);
}

}  // namespace
}  // namespace weir::comm
