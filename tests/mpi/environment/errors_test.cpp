#include <algorithm>
#include <array>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/world.hpp"

namespace {

using test::class_of;

std::string string_of(int code) {
    std::array<char, MPI_MAX_ERROR_STRING> string{};
    int length = -1;
    EXPECT_EQ(MPI_Error_string(code, string.data(), &length), MPI_SUCCESS);
    EXPECT_EQ(string.at(length), '\0');
    return {string.data(), static_cast<std::size_t>(length)};
}

void expect_says(int code, int error_class, const std::string& part) {
    EXPECT_EQ(class_of(code), error_class);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, string_of(code));
}

class Errors : public testing::Test {
    test::ErrorsReturn errors_return_;
};

TEST_F(Errors, EachKindOfArgumentHasItsClassAndCause) {
    const MPI_Comm self = MPI_COMM_SELF;
    int value = 0;
    expect_says(MPI_Send(&value, -1, MPI_INT, 0, 0, self), MPI_ERR_COUNT, "count is -1");
    expect_says(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, self), MPI_ERR_TYPE, "datatype is MPI_DATATYPE_NULL");
    expect_says(MPI_Send(&value, 1, MPI_INT, 1, 0, self), MPI_ERR_RANK, "dest is 1");
    expect_says(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, self), MPI_ERR_RANK, "dest=MPI_ANY_SOURCE");
    expect_says(MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, self), MPI_ERR_TAG, "only receives");
    expect_says(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    expect_says(MPI_Send(nullptr, 3, MPI_INT, 0, 0, self), MPI_ERR_BUFFER, "must hold 12 bytes");
    expect_says(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, self), MPI_ERR_BUFFER, "buf is MPI_IN_PLACE");
    expect_says(MPI_Send_c(&value, MPI_Count{1} << 62, MPI_INT, 0, 0, self), MPI_ERR_COUNT, "64 bits");
    expect_says(MPI_Recv(&value, 1, MPI_INT, 0, 0, self, nullptr), MPI_ERR_ARG, "MPI_STATUS_IGNORE");
    expect_says(MPI_Bcast(&value, 1, MPI_INT, MPI_ROOT, self), MPI_ERR_ROOT, "root=MPI_ROOT");
    expect_says(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_OP_NULL, self), MPI_ERR_OP, "op is MPI_OP_NULL");
    expect_says(MPI_Comm_rank(self, nullptr), MPI_ERR_ARG, "rank is a null pointer");
    expect_says(MPI_Group_size(MPI_GROUP_NULL, &value), MPI_ERR_GROUP, "MPI_GROUP_NULL");
    expect_says(MPI_Info_set(MPI_INFO_NULL, "a", "b"), MPI_ERR_INFO, "key=\"a\"");
    expect_says(MPI_Comm_set_errhandler(self, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER, "MPI_ERRHANDLER_NULL");
    expect_says(MPI_Init(nullptr, nullptr), MPI_ERR_OTHER, "initialised already");
}

TEST_F(Errors, AnEmptyBufferNeedsNoAddressOrType) {
    EXPECT_EQ(MPI_Send(nullptr, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_SELF), MPI_SUCCESS);
}

TEST_F(Errors, ADatatypeMustBeCommitted) {
    std::array<int, 2> values{};
    MPI_Datatype pair = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    expect_says(MPI_Send(values.data(), 1, pair, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE, "MPI_Type_commit");
    MPI_Type_free(&pair);
}

TEST_F(Errors, AFailedConstructorGivesTheNullHandle) {
    MPI_Datatype type = MPI_INT;
    EXPECT_EQ(class_of(MPI_Type_contiguous(-1, MPI_INT, &type)), MPI_ERR_COUNT);
    EXPECT_EQ(type, MPI_DATATYPE_NULL);
}

TEST_F(Errors, StaleAndForeignHandlesAreToldApart) {
    int value = 0;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    const MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    expect_says(MPI_Comm_size(stale, &value), MPI_ERR_COMM, "no longer exists");
    expect_says(MPI_Type_size(comm, &value), MPI_ERR_TYPE, "the handle of no datatype");
    for (const int garbage : {0, 1, 255, -1, 0x4c0000ff, 0x12345678, MPI_SUM}) {
        EXPECT_EQ(class_of(MPI_Comm_size(garbage, &value)), MPI_ERR_COMM);
        EXPECT_EQ(class_of(MPI_Type_size(garbage, &value)), MPI_ERR_TYPE);
        EXPECT_EQ(class_of(MPI_Request_get_status(garbage, &value, MPI_STATUS_IGNORE)), MPI_ERR_REQUEST);
    }
    MPI_Comm_free(&comm);
}

TEST_F(Errors, HandlesKeepTheirObjectsAsTheTableGrows) {
    std::mt19937 random(7);
    std::vector<std::pair<MPI_Info, std::string>> live;
    std::vector<MPI_Info> freed;
    for (int number = 1; number < 3000; ++number) {
        auto& [info, key] = live.emplace_back(MPI_INFO_NULL, std::to_string(number));
        MPI_Info_create(&info);
        MPI_Info_set(info, key.c_str(), "set");
        if (random() % 3 != 0) continue;
        std::swap(live[random() % live.size()], live.back());
        freed.push_back(live.back().first);
        MPI_Info_free(&live.back().first);
        live.pop_back();
    }
    int keys = 0;
    for (const MPI_Info info : freed) ASSERT_EQ(class_of(MPI_Info_get_nkeys(info, &keys)), MPI_ERR_INFO);
    for (auto& [info, key] : live) {
        char stored[MPI_MAX_INFO_KEY] = "";
        MPI_Info_get_nthkey(info, 0, stored);
        ASSERT_EQ(stored, key);
        MPI_Info_free(&info);
    }
}

TEST_F(Errors, AFreedDatatypeIsRefusedUntilTheNextOneTakesItsHandle) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(3, MPI_BYTE, &type);
    const MPI_Datatype stale = type;
    MPI_Type_free(&type);
    int size = 0;
    EXPECT_EQ(class_of(MPI_Type_size(stale, &size)), MPI_ERR_TYPE);
    MPI_Type_contiguous(5, MPI_BYTE, &type);
    EXPECT_EQ(type, stale);
    MPI_Type_free(&type);
}

TEST_F(Errors, AnOldCodeKeepsItsClass) {
    const int first = MPI_Barrier(MPI_COMM_NULL);
    for (int more = 0; more < 1000; ++more) MPI_Comm_rank(MPI_COMM_SELF, nullptr);
    EXPECT_EQ(class_of(first), MPI_ERR_COMM);
    EXPECT_EQ(string_of(first), "MPI_ERR_COMM: a communicator is not valid");
    EXPECT_EQ(string_of(MPI_SUCCESS), "MPI_SUCCESS: no error");
    int error_class = 0;
    EXPECT_EQ(class_of(MPI_Error_class(-5, &error_class)), MPI_ERR_ARG);
}

TEST_F(Errors, TheProgramAddsAndRemovesItsOwn) {
    int error_class = 0;
    int code = 0;
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    EXPECT_EQ(string_of(code), "");
    MPI_Add_error_string(code, "no mesh");
    EXPECT_EQ(string_of(code), "no mesh");
    EXPECT_EQ(class_of(code), error_class);

    int* last = nullptr;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
    EXPECT_EQ(*last, error_class);
    EXPECT_GT(error_class, MPI_ERR_LASTCODE);

    expect_says(MPI_Add_error_string(MPI_ERR_ARG, "mine"), MPI_ERR_ARG, "predefined");
    expect_says(MPI_Remove_error_class(error_class), MPI_ERR_ARG, "still has the code");
    expect_says(MPI_Remove_error_code(code), MPI_ERR_ARG, "still has an error string");
    EXPECT_EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
    EXPECT_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    EXPECT_EQ(MPI_Remove_error_class(error_class), MPI_SUCCESS);
    EXPECT_EQ(class_of(MPI_Error_class(code, &error_class)), MPI_ERR_ARG);
}

/// A copy of MPI_COMM_SELF with a handler of the program's.
class Handled {
public:
    explicit Handled(MPI_Comm_errhandler_function* function) {
        MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
        MPI_Comm_create_errhandler(function, &handler);
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Comm_set_errhandler(comm, handler);
        MPI_Errhandler_free(&handler);
    }
    ~Handled() { MPI_Comm_free(&comm); }

    MPI_Comm comm = MPI_COMM_NULL;
};

std::vector<std::pair<MPI_Comm, int>> heard;

void record(MPI_Comm* comm, int* code, ...) { heard.emplace_back(*comm, class_of(*code)); }
void throw_class(MPI_Comm* /*comm*/, int* code, ...) { throw std::out_of_range(std::to_string(class_of(*code))); }

TEST(Handlers, HandleErrorsOfTheirCommunicatorAndItsRequests) {
    const Handled handled(record);
    EXPECT_EQ(class_of(MPI_Comm_size(handled.comm, nullptr)), MPI_ERR_ARG);
    EXPECT_EQ(MPI_Comm_call_errhandler(handled.comm, MPI_ERR_IO), MPI_SUCCESS);

    std::array<int, 3> values{};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(values.data(), 1, MPI_INT, 0, 0, handled.comm, &request);
    MPI_Send(&values[1], 2, MPI_INT, 0, 0, handled.comm);
    EXPECT_EQ(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);

    const decltype(heard) expected{
        {handled.comm, MPI_ERR_ARG}, {handled.comm, MPI_ERR_IO}, {handled.comm, MPI_ERR_TRUNCATE}};
    EXPECT_EQ(heard, expected);
}

TEST(Handlers, MayThrowToTheCaller) {
    const Handled handled(throw_class);
    EXPECT_THROW(MPI_Comm_size(handled.comm, nullptr), std::out_of_range);
    EXPECT_EQ(test::size_of(handled.comm), 1);
}

TEST(Handlers, EachCopyOfTheHandleIsFreed) {
    const Handled handled(record);
    MPI_Errhandler first = MPI_ERRHANDLER_NULL;
    MPI_Errhandler second = MPI_ERRHANDLER_NULL;
    MPI_Comm_get_errhandler(handled.comm, &first);
    MPI_Errhandler_get(handled.comm, &second);
    EXPECT_EQ(first, second);
    EXPECT_EQ(MPI_Errhandler_free(&first), MPI_SUCCESS);
    EXPECT_EQ(MPI_Errhandler_free(&second), MPI_SUCCESS);

    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &first);
    EXPECT_EQ(first, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&first);
    EXPECT_EQ(first, MPI_ERRHANDLER_NULL);
}

}  // namespace
