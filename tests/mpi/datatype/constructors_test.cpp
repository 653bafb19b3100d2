#include <array>
#include <climits>
#include <string>
#include <vector>

#include "support.hpp"

namespace test {
namespace {

using Ints = std::vector<int>;
using Addresses = std::vector<MPI_Aint>;
using Larges = std::vector<MPI_Count>;
using Types = std::vector<MPI_Datatype>;

/// Expects a type that `create` makes of predefined ones to read back as given.
template <class Create>
void expect_contents(Create create, int combiner, const Ints& integers, const Addresses& addresses,
                     const Larges& larges = {}, const Types& types = {MPI_INT}) {
    Type type;
    create(type.out());
    std::array<MPI_Count, 4> sizes{};
    int found_combiner = 0;
    MPI_Type_get_envelope_c(type, &sizes[0], &sizes[1], &sizes[2], &sizes[3], &found_combiner);
    Ints found_integers(sizes[0]);
    Addresses found_addresses(sizes[1]);
    Larges found_larges(sizes[2]);
    Types found_types(sizes[3]);
    MPI_Type_get_contents_c(type, sizes[0], sizes[1], sizes[2], sizes[3], found_integers.data(), found_addresses.data(),
                            found_larges.data(), found_types.data());
    EXPECT_EQ(std::tie(found_combiner, found_integers, found_addresses, found_larges, found_types),
              std::tie(combiner, integers, addresses, larges, types));
}

const int lengths[] = {2, 3};
const int starts[] = {7, 1};
const int sizes[] = {10, 20};
const MPI_Aint offsets[] = {64, -8};
const MPI_Count large_lengths[] = {2, 3};
const MPI_Count large_starts[] = {7, 1};
const MPI_Count large_sizes[] = {10, 20};
const MPI_Datatype members[] = {MPI_INT, MPI_DOUBLE};
const int distributions[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
const int blocks[] = {4, MPI_DISTRIBUTE_DFLT_DARG};

TEST(Contents, AreTheConstructorsArguments) {
    expect_contents([](auto* out) { MPI_Type_dup(MPI_INT, out); }, MPI_COMBINER_DUP, {}, {});
    expect_contents([](auto* out) { MPI_Type_contiguous(5, MPI_INT, out); }, MPI_COMBINER_CONTIGUOUS, {5}, {});
    expect_contents([](auto* out) { MPI_Type_vector(5, 2, -3, MPI_INT, out); }, MPI_COMBINER_VECTOR, {5, 2, -3}, {});
    expect_contents([](auto* out) { MPI_Type_create_hvector(5, 2, 9, MPI_INT, out); }, MPI_COMBINER_HVECTOR, {5, 2},
                    {9});
    expect_contents([](auto* out) { MPI_Type_indexed(2, lengths, starts, MPI_INT, out); }, MPI_COMBINER_INDEXED,
                    {2, 2, 3, 7, 1}, {});
    expect_contents([](auto* out) { MPI_Type_create_hindexed(2, lengths, offsets, MPI_INT, out); },
                    MPI_COMBINER_HINDEXED, {2, 2, 3}, {64, -8});
    expect_contents([](auto* out) { MPI_Type_create_indexed_block(2, 4, starts, MPI_INT, out); },
                    MPI_COMBINER_INDEXED_BLOCK, {2, 4, 7, 1}, {});
    expect_contents([](auto* out) { MPI_Type_create_hindexed_block(2, 4, offsets, MPI_INT, out); },
                    MPI_COMBINER_HINDEXED_BLOCK, {2, 4}, {64, -8});
    expect_contents([](auto* out) { MPI_Type_create_struct(2, lengths, offsets, members, out); }, MPI_COMBINER_STRUCT,
                    {2, 2, 3}, {64, -8}, {}, {MPI_INT, MPI_DOUBLE});
    expect_contents([](auto* out) { MPI_Type_create_resized(MPI_INT, -4, 12, out); }, MPI_COMBINER_RESIZED, {},
                    {-4, 12});
    expect_contents([](auto* out) { MPI_Type_create_subarray(2, sizes, lengths, starts, MPI_ORDER_C, MPI_INT, out); },
                    MPI_COMBINER_SUBARRAY, {2, 10, 20, 2, 3, 7, 1, MPI_ORDER_C}, {});
    expect_contents(
        [](auto* out) {
            MPI_Type_create_darray(6, 5, 2, sizes, distributions, blocks, lengths, MPI_ORDER_FORTRAN, MPI_INT, out);
        },
        MPI_COMBINER_DARRAY,
        {6, 5, 2, 10, 20, distributions[0], distributions[1], 4, blocks[1], 2, 3, MPI_ORDER_FORTRAN}, {});
}

TEST(Contents, OfLargeCountConstructorsAreLargeCounts) {
    expect_contents([](auto* out) { MPI_Type_create_hvector_c(5, 2, 9, MPI_INT, out); }, MPI_COMBINER_HVECTOR, {}, {},
                    {5, 2, 9});
    expect_contents([](auto* out) { MPI_Type_indexed_c(2, large_lengths, large_starts, MPI_INT, out); },
                    MPI_COMBINER_INDEXED, {}, {}, {2, 2, 3, 7, 1});
    expect_contents(
        [](auto* out) {
            MPI_Type_create_subarray_c(2, large_sizes, large_lengths, large_starts, MPI_ORDER_C, MPI_INT, out);
        },
        MPI_COMBINER_SUBARRAY, {2, MPI_ORDER_C}, {}, {10, 20, 2, 3, 7, 1});
    expect_contents(
        [](auto* out) {
            MPI_Type_create_darray_c(6, 5, 2, large_sizes, distributions, blocks, lengths, MPI_ORDER_C, MPI_INT, out);
        },
        MPI_COMBINER_DARRAY, {6, 5, 2, distributions[0], distributions[1], 4, blocks[1], 2, 3, MPI_ORDER_C}, {},
        {10, 20});

    const ErrorsReturn errors;
    Type type;
    MPI_Type_contiguous_c(1, MPI_INT, type.out());
    int ignored = 0;
    EXPECT_EQ(class_of(MPI_Type_get_envelope(type, &ignored, &ignored, &ignored, &ignored)), MPI_ERR_TYPE);
}

TEST(Contents, ReturnATypeThatTheUserHasFreed) {
    Type outer;
    {
        Type inner;
        MPI_Type_contiguous(3, MPI_SHORT, inner.out());
        MPI_Type_contiguous(2, inner, outer.out());
    }
    Type found;
    int count = 0;
    MPI_Type_get_contents(outer, 1, 0, 1, &count, nullptr, found.out());
    int size = 0;
    MPI_Type_size(found, &size);
    EXPECT_EQ(size, 6);
}

TEST(FortranKinds, ArePredefinedAndRememberTheirArguments) {
    MPI_Datatype first = MPI_DATATYPE_NULL;
    MPI_Datatype second = MPI_DATATYPE_NULL;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &first);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &second);
    EXPECT_EQ(first, second);
    Ints arguments(2);
    MPI_Type_get_contents(first, 2, 0, 0, arguments.data(), nullptr, nullptr);
    EXPECT_EQ(arguments, (Ints{10, MPI_UNDEFINED}));

    double sum = 0.5;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, first, MPI_SUM, MPI_COMM_WORLD);
    EXPECT_EQ(sum, 0.5 * size_of());
    const ErrorsReturn errors;
    EXPECT_EQ(class_of(MPI_Type_free(&first)), MPI_ERR_TYPE);
}

TEST(Queries, FindPredefinedTypes) {
    MPI_Datatype found = MPI_DATATYPE_NULL;
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 8, &found);
    EXPECT_EQ(found, MPI_INTEGER8);
    MPI_Type_get_value_index(MPI_FLOAT, MPI_INT, &found);
    EXPECT_EQ(found, MPI_FLOAT_INT);
    MPI_Type_get_value_index(MPI_FLOAT, MPI_CHAR, &found);
    EXPECT_EQ(found, MPI_DATATYPE_NULL);
}

TEST(Queries, ASizeThatOverflowsAnIntIsUndefined) {
    Type type;
    MPI_Type_vector(INT_MAX, 1, 2, MPI_DOUBLE, type.out());
    int size = 0;
    MPI_Type_size(type, &size);
    EXPECT_EQ(size, MPI_UNDEFINED);
    MPI_Count large = 0;
    MPI_Type_size_c(type, &large);
    EXPECT_EQ(large, 8LL * INT_MAX);
}

std::string name_of(MPI_Datatype type) {
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = -1;
    MPI_Type_get_name(type, name.data(), &length);
    return {name.data(), static_cast<std::size_t>(length)};
}

TEST(Queries, NamesAreCutToFitAndNotInherited) {
    EXPECT_EQ(name_of(MPI_2INT), "MPI_2INT");
    EXPECT_EQ(name_of(MPI_C_FLOAT_COMPLEX), "MPI_C_COMPLEX");
    Type type;
    MPI_Type_dup(MPI_INT, type.out());
    EXPECT_EQ(name_of(type), "");
    MPI_Type_set_name(type, std::string(500, 'x').c_str());
    EXPECT_EQ(name_of(type), std::string(MPI_MAX_OBJECT_NAME - 1, 'x'));
}

TEST(Lifetime, DupCopiesAttributesAndTheLastFreeDeletesThem) {
    int deletions = 0;
    const auto count_deletion = [](MPI_Datatype, int, void*, void* counter) {
        ++*static_cast<int*>(counter);
        return MPI_SUCCESS;
    };
    int key = MPI_KEYVAL_INVALID;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, &deletions);
    Type inner;
    Type copy;
    Type again;
    MPI_Type_contiguous(2, MPI_INT, inner.out());
    MPI_Type_set_attr(inner, key, nullptr);
    MPI_Type_dup(inner, copy.out());
    MPI_Type_get_contents(copy, 0, 0, 1, nullptr, nullptr, again.out());
    MPI_Type_free(again.out());
    EXPECT_EQ(deletions, 0);
    MPI_Type_free(copy.out());
    EXPECT_EQ(deletions, 1);
    MPI_Type_free(inner.out());
    EXPECT_EQ(deletions, 2);
    MPI_Type_free_keyval(&key);
}

TEST(Constructors, RejectBadArguments) {
    const ErrorsReturn errors;
    Type type;
    const int negative[] = {1, -1};
    EXPECT_EQ(class_of(MPI_Type_contiguous(-1, MPI_INT, type.out())), MPI_ERR_COUNT);
    EXPECT_EQ(class_of(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, type.out())), MPI_ERR_TYPE);
    EXPECT_EQ(class_of(MPI_Type_indexed(2, negative, starts, MPI_INT, type.out())), MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Type_create_subarray(2, starts, lengths, starts, MPI_ORDER_C, MPI_INT, type.out())),
              MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Type_create_subarray(2, sizes, lengths, starts, -1, MPI_INT, type.out())), MPI_ERR_ARG);
    EXPECT_EQ(class_of(MPI_Type_create_darray(5, 0, 2, sizes, distributions, blocks, lengths, MPI_ORDER_C, MPI_INT,
                                              type.out())),
              MPI_ERR_ARG);
    MPI_Datatype predefined = MPI_INT;
    EXPECT_EQ(class_of(MPI_Type_free(&predefined)), MPI_ERR_TYPE);
}

}  // namespace
}  // namespace test
