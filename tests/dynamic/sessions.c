#include <pthread.h>
#include <sys/wait.h>

#include "roles.h"

static MPI_Session begin(void) {
    MPI_Session session;
    CHECK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
    return session;
}

static void end(MPI_Session session) {
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS);
    CHECK(session == MPI_SESSION_NULL);
}

static MPI_Comm communicator_of(MPI_Session session, const char* set, const char* tag) {
    MPI_Group group;
    MPI_Comm comm;
    CHECK(MPI_Group_from_session_pset(session, set, &group) == MPI_SUCCESS);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void* use_a_session(void* tag) {
    MPI_Session session = begin();
    MPI_Comm comm = communicator_of(session, "mpi://WORLD", tag);
    talk_and_disconnect(&comm);
    end(session);
    return NULL;
}

static void again_and_again(void) {
    for (int round = 0; round < 3; ++round) use_a_session("same");
    int initialized = 1;
    MPI_Initialized(&initialized);
    CHECK(!initialized);
}

static void around_the_world(void) {
    use_a_session("before");
    MPI_Init(NULL, NULL);
    use_a_session("during");
    talk(MPI_COMM_WORLD);
    MPI_Finalize();
    use_a_session("after");
    use_a_session("long after");
}

static void outlasting_the_world(void) {
    MPI_Init(NULL, NULL);
    MPI_Session session = begin();
    MPI_Comm comm = communicator_of(session, "mpi://WORLD", "kept");
    MPI_Finalize();
    talk_and_disconnect(&comm);
    end(session);
}

/// Ending a session waits for nobody, so each rank may have as many as it likes.
static void unevenly(void) {
    MPI_Session first = begin();
    MPI_Comm all = communicator_of(first, "mpi://WORLD", "all");
    const int rank = rank_in(all);
    talk_and_disconnect(&all);
    end(first);
    for (int round = 0; round < rank; ++round) {
        MPI_Session own = begin();
        MPI_Comm alone = communicator_of(own, "mpi://SELF", "alone");
        talk_and_disconnect(&alone);
        end(own);
    }
}

static void from_threads(void) {
    static char tags[][2] = {"a", "b", "c", "d"};
    pthread_t threads[4];
    for (int each = 0; each < 4; ++each) CHECK(pthread_create(&threads[each], NULL, use_a_session, tags[each]) == 0);
    for (int each = 0; each < 4; ++each) CHECK(pthread_join(threads[each], NULL) == 0);
}

static void process_sets(void) {
    MPI_Session session = begin();
    MPI_Comm all = communicator_of(session, "mpi://world", "all");
    int count = 0;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    CHECK(count == 2);
    char name[8] = "unset";
    int length = 0;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK(length == sizeof "mpi://WORLD" && strcmp(name, "unset") == 0);
    length = sizeof name;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name);
    CHECK(length == sizeof "mpi://SELF" && strcmp(name, "mpi://S") == 0);

    MPI_Info info;
    char size[16];
    snprintf(size, sizeof size, "%d", size_of(all));
    MPI_Session_get_pset_info(session, "mpi://WORLD", &info);
    CHECK(info_says(info, "mpi_size", size));

    MPI_Comm alone;
    info = info_with("mpi_pset_name", "mpi://SELF");
    MPI_Comm_split_type(all, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &alone);
    CHECK(size_of(alone) == 1);

    CHECK(fails_with(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &length, name), MPI_ERR_ARG, "n is 2"));
    CHECK(fails_with(MPI_Session_get_pset_info(session, "mpi://none", &info), MPI_ERR_ARG, "mpi://WORLD"));
    end(session);
}

static void hints(void) {
    MPI_Session session;
    MPI_Info asked = info_with("thread_level", "any");
    CHECK(fails_with(MPI_Session_init(asked, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE, "no thread level"));
    MPI_Info_set(asked, "thread_level", " mpi_thread_funneled");
    MPI_Info_set(asked, "mpi_memory_alloc_kinds", "cuda, mpi:alloc_mem");
    MPI_Session_init(asked, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info given;
    MPI_Session_get_info(session, &given);
    CHECK(info_says(given, "thread_level", "MPI_THREAD_FUNNELED"));
    MPI_Comm alone = communicator_of(session, "mpi://SELF", "");
    MPI_Comm_get_info(alone, &given);
    CHECK(info_says(given, "mpi_memory_alloc_kinds", "mpi,system,mpi:alloc_mem"));

    MPI_Win window;
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, alone, &window);
    MPI_Win_get_info(window, &given);
    CHECK(info_says(given, "mpi_memory_alloc_kinds", "mpi,system,mpi:alloc_mem"));
    MPI_Win_free(&window);

    MPI_Comm_set_info(alone, info_with("mpi_assert_memory_alloc_kinds", "System, mpi"));
    MPI_Comm_set_info(alone, info_with("mpi_assert_memory_alloc_kinds", "system,cuda"));
    MPI_Comm_get_info(alone, &given);
    CHECK(info_says(given, "mpi_assert_memory_alloc_kinds", "System, mpi"));
    end(session);
}

static void buffers(void) {
    MPI_Session with = begin();
    MPI_Session without = begin();
    MPI_Comm all = communicator_of(with, "mpi://WORLD", "with");
    MPI_Comm other = communicator_of(without, "mpi://WORLD", "without");
    MPI_Comm derived;
    MPI_Comm_split(all, 0, -rank_in(all), &derived);
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);

    static char memory[MPI_BSEND_OVERHEAD + sizeof(int)];
    const int rank = rank_in(derived);
    const int size = size_of(derived);
    int received = -1;
    MPI_Request flushed;
    MPI_Session_attach_buffer(with, memory, sizeof memory);
    CHECK(fails_with(MPI_Bsend(&rank, 1, MPI_INT, 0, 0, other), MPI_ERR_BUFFER, "no buffer"));
    MPI_Bsend(&rank, 1, MPI_INT, (rank + 1) % size, 0, derived);
    MPI_Session_iflush_buffer(with, &flushed);
    MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, 0, derived, MPI_STATUS_IGNORE);
    MPI_Wait(&flushed, MPI_STATUS_IGNORE);
    CHECK(received == (rank + size - 1) % size);

    void* detached = NULL;
    int bytes = 0;
    MPI_Session_detach_buffer(with, &detached, &bytes);
    CHECK(detached == memory && bytes == sizeof memory);
    end(with);
    end(without);
}

/// The receiver takes its messages only after the sender has left.
static void sender_leaves_first(void) {
    MPI_Session session = begin();
    MPI_Comm all = communicator_of(session, "mpi://WORLD", "all");
    if (rank_in(all) == 1) usleep(100000);
    for (int number = 0; number < 2000; ++number) {
        int message = number;
        if (rank_in(all) == 0) MPI_Send(&message, 1, MPI_INT, 1, 0, all);
        if (rank_in(all) == 1) MPI_Recv(&message, 1, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE);
        CHECK(message == number);
    }
    MPI_Comm_free(&all);
    end(session);
}

static MPI_Session lasting;
static MPI_Comm of_lasting;

static void end_the_lasting(void) {
    talk_and_disconnect(&of_lasting);
    end(lasting);
}

/// The exit handler is registered before any of the library's, and so runs after them.
static void ended_at_exit(void) {
    CHECK(atexit(end_the_lasting) == 0);
    lasting = begin();
    of_lasting = communicator_of(lasting, "mpi://WORLD", "lasting");
}

static void with_a_fork_between(void) {
    use_a_session("before");
    const pid_t copy = fork();
    if (copy == 0) exit(0);
    int status = -1;
    CHECK(waitpid(copy, &status, 0) == copy && status == 0);
    use_a_session("after");
}

static void environment_without_init(void) {
    MPI_Session session = begin();
    int* value = NULL;
    int found = 0;
    MPI_Comm_get_attr(communicator_of(session, "mpi://WORLD", "all"), MPI_WTIME_IS_GLOBAL, &value, &found);
    CHECK(found && *value == 1);
    MPI_Is_thread_main(&found);
    CHECK(found);
    end(session);
}

static void asked_at_startup(void) {
    MPI_Info info = MPI_INFO_NULL;
    CHECK(fails_with(MPI_Info_free(&info), MPI_ERR_INFO, "MPI_INFO_NULL"));
    MPI_Session session = begin();
    MPI_Session_get_info(session, &info);
    CHECK(info_says(info, "mpi_memory_alloc_kinds", "mpi,system,mpi:win_allocate"));
    MPI_Init(NULL, NULL);
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    MPI_Info_dup(MPI_INFO_ENV, &info);
    CHECK(info_says(info, "mpi_initial_errhandler", "mpi_errors_return"));
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    CHECK(info_says(info, "mpi_memory_alloc_kinds", "mpi,system,mpi:win_allocate"));
    end(session);
    MPI_Finalize();
    CHECK(fails_with(MPI_Barrier(MPI_COMM_WORLD), MPI_ERR_OTHER, "MPI_Finalize has been called"));
}

static void world_without_init(void) {
    begin();
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    (void)argc;
    const struct Role roles[] = {
        ROLE(again_and_again),
        ROLE(around_the_world),
        ROLE(outlasting_the_world),
        ROLE(unevenly),
        ROLE(from_threads),
        ROLE(process_sets),
        ROLE(hints),
        ROLE(buffers),
        ROLE(sender_leaves_first),
        ROLE(ended_at_exit),
        ROLE(with_a_fork_between),
        ROLE(environment_without_init),
        ROLE(asked_at_startup),
        ROLE(world_without_init),
        {NULL, NULL},
    };
    run_role(roles, argv);
}
