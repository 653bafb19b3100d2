// What objects keep for the user: attributes and info.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

#include "helpers.hpp"

namespace test {
namespace {

void* as_pointer(std::intptr_t value) { return reinterpret_cast<void*>(value); }
int as_int(void* value) { return static_cast<int>(reinterpret_cast<std::intptr_t>(value)); }

/// The extra state of callbacks that add one to the values that they copy, and list those that they delete.
struct Log {
    Ints deleted;
    int copy_result = MPI_SUCCESS;
    int delete_result = MPI_SUCCESS;
};

int copy_plus_one(MPI_Comm /*object*/, int /*keyval*/, void* log, void* value, void* copy, int* flag) {
    *static_cast<void**>(copy) = as_pointer(as_int(value) + 1);
    *flag = 1;
    return static_cast<Log*>(log)->copy_result;
}

int note_deletion(MPI_Comm /*object*/, int /*keyval*/, void* value, void* log) {
    static_cast<Log*>(log)->deleted.push_back(as_int(value));
    return static_cast<Log*>(log)->delete_result;
}

int logged_keyval(Log& log) {
    int keyval = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(copy_plus_one, note_deletion, &keyval, &log);
    return keyval;
}

template <class Handle>
std::optional<int> attribute(Handle object, int keyval, int (*get)(Handle, int, void*, int*) = MPI_Comm_get_attr) {
    void* value = nullptr;
    int found = 0;
    get(object, keyval, &value, &found);
    return found != 0 ? std::optional(as_int(value)) : std::nullopt;
}

TEST(Attributes, AreCopiedAtTheCallAndDeletedNewestFirst) {
    Log log;
    int older = logged_keyval(log);
    int newer = logged_keyval(log);
    {
        Comm parent;
        Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, parent.out());
        MPI_Comm_set_attr(parent, newer, as_pointer(10));
        MPI_Comm_set_attr(parent, older, as_pointer(20));
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Comm_idup(parent, copy.out(), &request);
        MPI_Comm_set_attr(parent, older, as_pointer(30));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_EQ(attribute<MPI_Comm>(copy, older), 21);
        MPI_Comm_free_keyval(&older);
        MPI_Comm_free_keyval(&newer);
        EXPECT_EQ(older, MPI_KEYVAL_INVALID);
    }
    EXPECT_EQ(log.deleted, (Ints{20, 21, 11, 30, 10}));
}

TEST(Attributes, FollowThePredefinedCallbacks) {
    int copied = MPI_KEYVAL_INVALID;
    int dropped = MPI_KEYVAL_INVALID;
    MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &copied, nullptr);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, nullptr);
    Comm parent;
    Comm copy;
    Comm part;
    MPI_Comm_dup(MPI_COMM_WORLD, parent.out());
    MPI_Attr_put(parent, copied, as_pointer(1));
    MPI_Attr_put(parent, dropped, as_pointer(2));
    MPI_Comm_dup(parent, copy.out());
    MPI_Comm_split(parent, 0, 0, part.out());
    EXPECT_EQ(attribute<MPI_Comm>(copy, copied, MPI_Attr_get), 1);
    EXPECT_EQ(attribute<MPI_Comm>(copy, dropped), std::nullopt);
    EXPECT_EQ(attribute<MPI_Comm>(part, copied), std::nullopt);
    MPI_Attr_delete(copy, copied);
    EXPECT_EQ(attribute<MPI_Comm>(copy, copied), std::nullopt);
    MPI_Keyval_free(&copied);
    MPI_Keyval_free(&dropped);
}

TEST(Attributes, PassOnTheCodesOfCallbacksThatFail) {
    const ErrorsReturn errors_return;
    Log sound;
    Log failing{{}, MPI_ERR_IO, MPI_ERR_QUOTA};
    int first = logged_keyval(sound);
    int second = logged_keyval(failing);
    Comm parent;
    Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, parent.out());
    MPI_Comm_set_attr(parent, first, as_pointer(10));
    MPI_Comm_set_attr(parent, second, as_pointer(20));
    EXPECT_EQ(class_of(MPI_Comm_dup(parent, copy.out())), MPI_ERR_IO);
    EXPECT_EQ(copy, MPI_COMM_NULL);
    EXPECT_EQ(sound.deleted, Ints{11});
    EXPECT_EQ(class_of(MPI_Comm_set_attr(parent, second, nullptr)), MPI_ERR_QUOTA);
    EXPECT_EQ(class_of(MPI_Comm_free(parent.out())), MPI_ERR_QUOTA);
    EXPECT_EQ(attribute<MPI_Comm>(parent, second), 20);
    failing.delete_result = MPI_SUCCESS;
    MPI_Comm_free_keyval(&first);
    MPI_Comm_free_keyval(&second);
}

TEST(Attributes, OfDatatypesAreCopiedAndDeleted) {
    const ErrorsReturn errors_return;
    Log log;
    int keyval = MPI_KEYVAL_INVALID;
    MPI_Type_create_keyval(copy_plus_one, note_deletion, &keyval, &log);
    MPI_Datatype copy = MPI_DATATYPE_NULL;
    MPI_Type_set_attr(MPI_INT, keyval, as_pointer(1));
    MPI_Type_dup(MPI_INT, &copy);
    EXPECT_EQ(attribute(copy, keyval, MPI_Type_get_attr), 2);
    EXPECT_EQ(attribute(MPI_FLOAT, keyval, MPI_Type_get_attr), std::nullopt);
    EXPECT_EQ(class_of(MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, nullptr)), MPI_ERR_KEYVAL);
    MPI_Type_free(&copy);
    MPI_Type_delete_attr(MPI_INT, keyval);
    EXPECT_EQ(log.deleted, (Ints{2, 1}));
    MPI_Type_free_keyval(&keyval);
}

TEST(Attributes, ThatArePredefinedCanOnlyBeRead) {
    const ErrorsReturn errors_return;
    Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, copy.out());
    const auto predefined = [&](int keyval) {
        int* value = nullptr;
        int found = 0;
        MPI_Comm_get_attr(copy, keyval, &value, &found);
        return found != 0 ? std::optional(*value) : std::nullopt;
    };
    EXPECT_EQ(predefined(MPI_TAG_UB), (1 << 30) - 1);
    EXPECT_EQ(predefined(MPI_HOST), MPI_PROC_NULL);
    EXPECT_EQ(predefined(MPI_IO), MPI_ANY_SOURCE);
    EXPECT_EQ(predefined(MPI_APPNUM), 0);
    EXPECT_GE(predefined(MPI_UNIVERSE_SIZE), size_of());
    int added = 0;
    MPI_Add_error_class(&added);
    EXPECT_EQ(predefined(MPI_LASTUSEDCODE), added);
    int keyval = MPI_TAG_UB;
    EXPECT_EQ(class_of(MPI_Comm_set_attr(copy, keyval, nullptr)), MPI_ERR_KEYVAL);
    EXPECT_EQ(class_of(MPI_Comm_delete_attr(copy, keyval)), MPI_ERR_KEYVAL);
    EXPECT_EQ(class_of(MPI_Comm_free_keyval(&keyval)), MPI_ERR_KEYVAL);
}

/// For each attribute of MPI_COMM_SELF that MPI_Finalize deletes, its value summed over the world.
Ints sums_at_finalize;
Ints expected_sums;

int sum_over_world(MPI_Comm /*comm*/, int /*keyval*/, void* value, void* /*state*/) {
    const int mine = as_int(value);
    return MPI_Allreduce(&mine, &sums_at_finalize.emplace_back(), 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

TEST(Attributes, OfSelfAreDeletedNewestFirstWhileMpiStillWorks) {
    for (const int value : {1, 2}) {
        int keyval = MPI_KEYVAL_INVALID;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_over_world, &keyval, nullptr);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, as_pointer(value));
        MPI_Comm_free_keyval(&keyval);
    }
    expected_sums = {2 * size_of(), size_of()};
    const auto check_after_finalize = [] {
        if (sums_at_finalize == expected_sums) return;
        std::fputs("MPI_Finalize did not delete the attributes of MPI_COMM_SELF newest first\n", stderr);
        std::_Exit(1);
    };
    ASSERT_EQ(std::atexit(check_after_finalize), 0);
}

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

TEST(InfoObject, RefusesBadKeysAndValues) {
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
