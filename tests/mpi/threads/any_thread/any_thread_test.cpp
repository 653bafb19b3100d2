// Other threads call the functions that are thread-safe at every thread level, while the main thread uses MPI at
// MPI_THREAD_FUNNELED. Under ThreadSanitizer, any unguarded access to state that the threads share is a failure.

#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "introspection/status_page.hpp"
#include "support/world.hpp"

namespace test {
namespace {

/// Repeats some work on its own threads for the object's lifetime, at least a few times on each thread.
class Meanwhile {
public:
    template <class Work>
    explicit Meanwhile(Work work) {
        for (const char* name : {"first", "second"}) {
            threads_.emplace_back([this, work, name] {
                for (int round = 0; (round < 20 || !done_) && !testing::Test::HasFailure(); ++round) {
                    work(name);
                    std::this_thread::yield();
                }
            });
        }
    }
    Meanwhile(const Meanwhile&) = delete;
    Meanwhile& operator=(const Meanwhile&) = delete;
    ~Meanwhile() {
        done_ = true;
        for (std::thread& thread : threads_) thread.join();
    }

private:
    std::atomic<bool> done_ = false;
    std::vector<std::thread> threads_;
};

std::string value_in(MPI_Info info, const char* key) {
    std::array<char, MPI_MAX_INFO_VAL> value{};
    int length = value.size();
    int found = 0;
    MPI_Info_get_string(info, key, &length, value.data(), &found);
    return value.data();
}

std::string string_of(int code) {
    std::array<char, MPI_MAX_ERROR_STRING> string{};
    int length = 0;
    MPI_Error_string(code, string.data(), &length);
    return string.data();
}

thread_local int errors_handled = 0;

void count_error(MPI_Session* /*session*/, int* /*code*/, ...) { ++errors_handled; }

void use_infos(const char* name) {
    // Enough objects to make the table of handles grow.
    std::array<MPI_Info, 40> infos{};
    MPI_Info_create_env(0, nullptr, infos.data());
    MPI_Info_set(infos[0], "owner", name);
    for (std::size_t index = 1; index < infos.size(); ++index) MPI_Info_dup(infos[0], &infos[index]);
    for (MPI_Info& info : infos) {
        EXPECT_EQ(value_in(info, "owner"), name);
        MPI_Info_free(&info);
    }
    EXPECT_EQ(value_in(MPI_INFO_ENV, "host"), weir::os::host_name());
}

void use_error_codes(const char* name) {
    int error_class = 0;
    int code = 0;
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, name);
    EXPECT_EQ(class_of(code), error_class);
    EXPECT_EQ(string_of(code), name);
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    MPI_Remove_error_class(error_class);
}

MPI_Errhandler new_session_handler() {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Session_create_errhandler(count_error, &handler);
    return handler;
}

void use_what_is_always_available(const char* name) {
    int initialized = 0;
    int finalized = 0;
    MPI_Finalized(&finalized);
    MPI_Initialized(&initialized);
    EXPECT_GE(initialized, finalized);
    use_infos(name);
    use_error_codes(name);
    MPI_Errhandler handler = new_session_handler();
    EXPECT_EQ(MPI_Errhandler_free(&handler), MPI_SUCCESS);
}

/// What both the main thread and the others use.
struct Shared {
    MPI_Info hints = MPI_INFO_NULL;
    MPI_Session session = MPI_SESSION_NULL;
};

void use_the_main_threads_objects(const Shared& shared, const char* name) {
    int answer = -1;
    MPI_Query_thread(&answer);
    EXPECT_EQ(answer, MPI_THREAD_FUNNELED);
    MPI_Is_thread_main(&answer);
    EXPECT_FALSE(answer);
    MPI_Info_set(shared.hints, name, name);
    MPI_Info_set(shared.hints, "mpi_assert_no_any_tag", "true");
    MPI_Info_delete(shared.hints, name);
    EXPECT_EQ(class_of(MPI_Info_delete(shared.hints, name)), MPI_ERR_INFO_NOKEY);
    const int heard = errors_handled;
    MPI_Session_call_errhandler(shared.session, MPI_ERR_OTHER);
    EXPECT_EQ(errors_handled, heard + 1);
}

void make_ordinary_calls(const Shared& shared) {
    MPI_Errhandler handler = new_session_handler();
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Session_init(shared.hints, handler, &session);
    MPI_Session_set_errhandler(shared.session, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

    std::array<MPI_Comm, 40> comms{};
    for (MPI_Comm& comm : comms) MPI_Comm_dup_with_info(MPI_COMM_SELF, shared.hints, &comm);
    MPI_Info used = MPI_INFO_NULL;
    MPI_Comm_get_info(comms[0], &used);
    EXPECT_EQ(value_in(used, "mpi_assert_no_any_tag"), "true");
    MPI_Info_free(&used);
    EXPECT_EQ(class_of(MPI_Send(nullptr, 0, MPI_INT, 1, 0, comms[0])), MPI_ERR_RANK);
    for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);

    int* last_code = nullptr;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last_code, &found);
    EXPECT_GE(*last_code, MPI_ERR_LASTCODE);
    int ranks = 1;
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT_EQ(ranks, size_of());
    MPI_Session_finalize(&session);
}

TEST(AnyThread, MayCallSomeFunctionsAtAnyTime) {
    const Meanwhile always(use_what_is_always_available);
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    const weir::introspection::MappedStatusPage status_page = weir::introspection::open_status_page(getpid());
    ASSERT_NE(status_page, nullptr);

    Shared shared;
    MPI_Info_create(&shared.hints);
    MPI_Info_set(shared.hints, "mpi_assert_no_any_tag", "true");
    MPI_Errhandler handler = new_session_handler();
    MPI_Session_init(MPI_INFO_NULL, handler, &shared.session);
    MPI_Errhandler_free(&handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    {
        const Meanwhile running([&](const char* name) { use_the_main_threads_objects(shared, name); });
        for (int round = 0; round < 20; ++round) {
            // Observe the rank as `weir top` does.
            if (round == 10) status_page->watch(300 * weir::os::second, true);
            make_ordinary_calls(shared);
        }
    }
    MPI_Session_finalize(&shared.session);
    MPI_Info_free(&shared.hints);
    MPI_Finalize();
}

}  // namespace
}  // namespace test
