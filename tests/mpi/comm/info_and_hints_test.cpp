// Info objects, and the hints of communicators.

#include <array>
#include <optional>
#include <string>

#include "helpers.hpp"

namespace test {
namespace {

std::optional<std::string> value_in(MPI_Info info, const char* key) {
    std::array<char, MPI_MAX_INFO_VAL + 1> value{};
    int found = 0;
    MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value.data(), &found);
    return found != 0 ? std::optional<std::string>(value.data()) : std::nullopt;
}

TEST(InfoObject, KeepsItsKeysInOrderAndIsCopiedWhole) {
    Info info;
    Info copy;
    MPI_Info_create(info.out());
    for (const char* key : {"b", "c", "a"}) MPI_Info_set(info, key, "old");
    MPI_Info_set(info, "b", "");
    MPI_Info_delete(info, "c");
    MPI_Info_dup(info, copy.out());
    MPI_Info_set(info, "a", "new");
    int keys = 0;
    std::array<char, MPI_MAX_INFO_KEY> key{};
    MPI_Info_get_nkeys(copy, &keys);
    MPI_Info_get_nthkey(copy, 1, key.data());
    EXPECT_EQ(keys, 2);
    EXPECT_STREQ(key.data(), "a");
    EXPECT_EQ(value_in(copy, "a"), "old");
    EXPECT_EQ(value_in(copy, "b"), "");
    EXPECT_EQ(value_in(copy, "c"), std::nullopt);
}

TEST(InfoObject, CutsValuesToTheBuffer) {
    Info info;
    MPI_Info_create(info.out());
    MPI_Info_set(info, "key", "value");
    std::string buffer = "......";
    int found = 0;
    int length = 0;
    MPI_Info_get_string(info, "key", &length, nullptr, &found);
    EXPECT_EQ(length, 6);
    length = 3;
    MPI_Info_get_string(info, "key", &length, buffer.data(), &found);
    EXPECT_EQ(buffer, std::string("va\0...", 6));
    EXPECT_EQ(length, 6);
    MPI_Info_get(info, "key", 3, buffer.data(), &found);
    EXPECT_EQ(buffer, std::string("val\0..", 6));
    MPI_Info_get_valuelen(info, "key", &length, &found);
    EXPECT_EQ(length, 5);
    MPI_Info_get_string(info, "other", &length, buffer.data(), &found);
    EXPECT_EQ(found, 0);
    EXPECT_EQ(length, 5);
}

TEST(InfoObject, RejectsBadKeysAndValues) {
    const ErrorsReturn errors_return;
    Info info;
    MPI_Info_create(info.out());
    std::string key(MPI_MAX_INFO_KEY, 'k');
    EXPECT_EQ(class_of(MPI_Info_set(info, key.c_str(), "v")), MPI_ERR_INFO_KEY);
    EXPECT_EQ(class_of(MPI_Info_set(info, "", "v")), MPI_ERR_INFO_KEY);
    EXPECT_EQ(class_of(MPI_Info_set(info, "k", std::string(MPI_MAX_INFO_VAL + 1, 'v').c_str())), MPI_ERR_INFO_VALUE);
    EXPECT_EQ(class_of(MPI_Info_delete(info, "k")), MPI_ERR_INFO_NOKEY);
    EXPECT_EQ(class_of(MPI_Info_get_nthkey(info, 0, key.data())), MPI_ERR_ARG);
}

TEST(InfoObject, DescribesTheEnvironment) {
    EXPECT_EQ(value_in(MPI_INFO_ENV, "maxprocs"), std::to_string(size_of()));
    EXPECT_NE(value_in(MPI_INFO_ENV, "command").value_or("").find("mpi_comm"), std::string::npos);
    std::array<std::string, 3> words{"solver", "-n", "3"};
    std::array arguments{words[0].data(), words[1].data(), words[2].data()};
    Info info;
    MPI_Info_create_env(3, arguments.data(), info.out());
    EXPECT_EQ(value_in(info, "command"), "solver");
    EXPECT_EQ(value_in(info, "argv"), "-n 3");
}

TEST(Hints, AreKeptIfKnownAndNotInherited) {
    const auto hint = [](MPI_Comm comm, const char* key) {
        Info used;
        MPI_Comm_get_info(comm, used.out());
        return value_in(used, key);
    };
    Info first;
    Info second;
    MPI_Info_create(first.out());
    MPI_Info_create(second.out());
    MPI_Info_set(first, "mpi_assert_no_any_tag", " True ");
    MPI_Info_set(first, "mpi_assert_exact_length", "true");
    MPI_Info_set(first, "unknown", "true");
    MPI_Info_set(second, "mpi_assert_exact_length", "false");
    Comm hinted;
    Comm copy;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, first, hinted.out());
    MPI_Comm_dup(hinted, copy.out());
    EXPECT_EQ(hint(hinted, "mpi_assert_exact_length"), "true");
    MPI_Comm_set_info(hinted, second);
    EXPECT_EQ(hint(hinted, "mpi_assert_no_any_tag"), "true");
    EXPECT_EQ(hint(hinted, "mpi_assert_exact_length"), "false");
    EXPECT_EQ(hint(hinted, "unknown"), std::nullopt);
    EXPECT_EQ(hint(copy, "mpi_assert_no_any_tag"), "false");
}

}  // namespace
}  // namespace test
