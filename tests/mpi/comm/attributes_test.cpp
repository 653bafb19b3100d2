// Attribute caching on communicators and datatypes.

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "helpers.hpp"

namespace test {
namespace {

void* as_pointer(std::intptr_t value) { return reinterpret_cast<void*>(value); }
int as_int(void* value) { return static_cast<int>(reinterpret_cast<std::intptr_t>(value)); }

/// The extra state of callbacks that add one to each copied value, and list the deleted values.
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
    Log working;
    Log failing{{}, MPI_ERR_IO, MPI_ERR_QUOTA};
    int first = logged_keyval(working);
    int second = logged_keyval(failing);
    Comm parent;
    Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, parent.out());
    MPI_Comm_set_attr(parent, first, as_pointer(10));
    MPI_Comm_set_attr(parent, second, as_pointer(20));
    EXPECT_EQ(class_of(MPI_Comm_dup(parent, copy.out())), MPI_ERR_IO);
    EXPECT_EQ(copy, MPI_COMM_NULL);
    EXPECT_EQ(working.deleted, Ints{11});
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

}  // namespace
}  // namespace test
