#include <pthread.h>
#include <signal.h>

#include "roles.h"

static MPI_Comm parent(void) {
    MPI_Comm comm;
    MPI_Comm_get_parent(&comm);
    return comm;
}

/// The last rank is the root, and the only one with arguments.
static MPI_Comm spawn(char* role, int count, MPI_Comm from) {
    MPI_Comm children;
    const int root = size_of(from) - 1;
    char* words[] = {role, NULL};
    const int leads = rank_in(from) == root;
    MPI_Comm_spawn(leads ? program : NULL, leads ? words : NULL, leads ? count : -1, MPI_INFO_NULL, root, from,
                   &children, MPI_ERRCODES_IGNORE);
    CHECK(partners_in(children) == count && rank_in(children) == rank_in(from));
    return children;
}

static MPI_Comm merged(MPI_Comm inter, int high) {
    MPI_Comm all;
    MPI_Intercomm_merge(inter, high, &all);
    return all;
}

static void child(void) {
    MPI_Comm parents = parent();
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Comm_get_name(parents, name, &length);
    CHECK(strcmp(name, "MPI_COMM_PARENT") == 0 && parent() == parents);
    int* universe = NULL;
    int known = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &known);
    CHECK(known && *universe >= size_of(MPI_COMM_WORLD) + partners_in(parents));
    talk(MPI_COMM_WORLD);
    talk_and_disconnect(&parents);
    CHECK(parent() == MPI_COMM_NULL);
}

static void plain_from(MPI_Comm from) {
    for (int count = 1; count <= 2; ++count) {
        MPI_Comm children = spawn("child", count, from);
        talk_and_disconnect(&children);
    }
}

static void plain(void) {
    CHECK(parent() == MPI_COMM_NULL);
    plain_from(MPI_COMM_WORLD);
}

static void* spawn_one(void* from) {
    MPI_Comm children = spawn("child", 1, *(MPI_Comm*)from);
    talk_and_disconnect(&children);
    return NULL;
}

static void from_threads(void) {
    pthread_t threads[3];
    MPI_Comm own[3];
    for (int each = 0; each < 3; ++each) MPI_Comm_dup(MPI_COMM_SELF, &own[each]);
    for (int each = 0; each < 3; ++each) CHECK(pthread_create(&threads[each], NULL, spawn_one, &own[each]) == 0);
    for (int each = 0; each < 3; ++each) CHECK(pthread_join(threads[each], NULL) == 0);
}

/// Prints the arguments and settings that this process was started with.
static void print_startup(void) {
    int* number = NULL;
    int found = 0;
    char folder[4096];
    MPI_Errhandler handler;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &found);
    MPI_Comm_get_errhandler(MPI_COMM_SELF, &handler);
    CHECK(found && getcwd(folder, sizeof folder) != NULL);
    printf("rank %d of %d: program %d in %s, %s:", rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD), *number,
           strrchr(folder, '/'), handler == MPI_ERRORS_RETURN ? "returns" : "fatal");
    MPI_Info info;
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    CHECK(info_says(info, "mpi_memory_alloc_kinds", *number == 42 ? "mpi,system,mpi:alloc_mem" : "mpi,system"));
    for (char** word = arguments; *word != NULL; ++word) printf(" [%s]", *word);
    printf("\n");
}

static void multiple(void) {
    char* first[] = {"print_startup", "a b=c", "", "$HOME;'", NULL};
    char* last[] = {"print_startup", NULL};
    char* commands[] = {program, program, program, program};
    char** lists[] = {first, last, last, last};
    const int most[] = {1, 1, 3, 1};
    const MPI_Info infos[] = {info_with("wdir", "inner"), info_with("soft", "0,2"), info_with("soft", "1:2"),
                              info_with("appnum", "42")};
    MPI_Info_set(infos[3], "mpi_initial_errhandler", "MPI_ERRORS_RETURN");
    MPI_Info_set(infos[3], "mpi_memory_alloc_kinds", "rocm,mpi:alloc_mem");
    const int expected[] = {MPI_SUCCESS, MPI_ERR_SPAWN, MPI_SUCCESS, MPI_SUCCESS, MPI_ERR_SPAWN, MPI_SUCCESS};
    int codes[6] = {-1, -1, -1, -1, -1, -1};
    MPI_Comm children;
    MPI_Comm_spawn_multiple(4, commands, lists, most, infos, 0, MPI_COMM_WORLD, &children, codes);
    CHECK(partners_in(children) == 4 && memcmp(codes, expected, sizeof codes) == 0);
}

static void refusals(void) {
    MPI_Comm children = MPI_COMM_WORLD;
    MPI_Comm world = MPI_COMM_WORLD;
    int codes[2] = {MPI_SUCCESS, MPI_SUCCESS};
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    int code = MPI_Comm_spawn("./no-such-program", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, world, &children, codes);
    CHECK(fails_with(code, MPI_ERR_SPAWN, "no-such-program"));
    CHECK(children == MPI_COMM_NULL && codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN);
    code = MPI_Comm_spawn(program, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, world, &children, MPI_ERRCODES_IGNORE);
    CHECK(fails_with(code, MPI_ERR_ARG, "maxprocs"));
    code = MPI_Comm_spawn(program, MPI_ARGV_NULL, 2, info_with("soft", "3:9"), 0, world, &children, codes);
    CHECK(fails_with(code, MPI_ERR_SPAWN, "no process"));

    /* The launcher must get to the end of a long list, whose last command is missing. */
    enum { MANY = 2000 };
    static char* commands[MANY];
    static int ones[MANY];
    static MPI_Info infos[MANY];
    for (int i = 0; i < MANY; ++i) {
        commands[i] = i < MANY - 1 ? program : "./no-such-program";
        ones[i] = 1;
        infos[i] = MPI_INFO_NULL;
    }
    code =
        MPI_Comm_spawn_multiple(MANY, commands, MPI_ARGVS_NULL, ones, infos, 0, world, &children, MPI_ERRCODES_IGNORE);
    CHECK(fails_with(code, MPI_ERR_SPAWN, "no-such-program"));
    plain();
}

/// Applies every communicator constructor to a communicator that spans several jobs.
static void construct_from(MPI_Comm all) {
    const int rank = rank_in(all);
    MPI_Comm half;
    MPI_Comm made;
    talk(all);
    MPI_Comm_split(all, rank % 2, -rank, &half);
    MPI_Intercomm_create(half, size_of(half) - 1, all, 1 - rank % 2, 7, &made);

    MPI_Group ours;
    MPI_Group theirs;
    MPI_Comm_group(made, &ours);
    MPI_Comm_remote_group(made, &theirs);
    talk_and_disconnect(&made);
    MPI_Comm_create(all, ours, &made);
    talk_and_disconnect(&made);
    MPI_Comm_create_group(all, ours, 0, &made);
    talk_and_disconnect(&made);
    MPI_Comm_create_from_group(ours, "half", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    talk_and_disconnect(&made);
    MPI_Intercomm_create_from_groups(ours, 0, theirs, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    talk_and_disconnect(&made);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
    talk_and_disconnect(&made);
    talk_and_disconnect(&half);
}

// Two jobs connect through their common parent, though neither has the other's contact address.

static void older_sibling(void) {
    MPI_Comm inter;
    MPI_Intercomm_create(merged(parent(), 1), 0, MPI_COMM_NULL, 0, 0, &inter);
    construct_from(merged(inter, 0));
}

static void younger_sibling(void) {
    MPI_Comm inter;
    MPI_Intercomm_create(MPI_COMM_WORLD, 1, parent(), 0, 5, &inter);
    construct_from(merged(inter, 1));
}

static void siblings(void) {
    MPI_Comm with_older = merged(spawn("older_sibling", 2, MPI_COMM_WORLD), 0);
    MPI_Comm younger = spawn("younger_sibling", 2, MPI_COMM_WORLD);
    MPI_Comm inter;
    MPI_Intercomm_create(with_older, 0, younger, 1, 5, &inter);
    MPI_Comm all = merged(inter, 0);
    CHECK(size_of(all) == size_of(MPI_COMM_WORLD) + 4);
    construct_from(all);
}

/// Frees some of many duplicates. Parent and child free different ones, as a program may leave any to MPI_Finalize.
static void free_some(MPI_Comm comm, int one_in) {
    for (int round = 0; round < 20; ++round) {
        MPI_Comm copy;
        MPI_Comm_dup(comm, &copy);
        if (round % one_in == 0) MPI_Comm_free(&copy);
    }
    MPI_Comm_free(&comm);
}

static void slow_child(void) {
    free_some(parent(), 3);
    usleep(200000);
    CHECK(fclose(fopen("written", "w")) == 0);
}

static void expect_the_file(void) { CHECK(access("written", F_OK) == 0); }

static void finalize_waits(void) {
    free_some(spawn("slow_child", 1, MPI_COMM_WORLD), 1);
    atexit(expect_the_file);
}

/// A child's exit handler. The parent waits for the file, which so appears only once the child has finalized.
static void write_the_file(void) { CHECK(fclose(fopen("written", "w")) == 0); }

static void free_child(void) {
    child();
    atexit(write_the_file);
}

static void disconnected_child_leaves(void) {
    MPI_Comm children = spawn("free_child", 1, MPI_COMM_WORLD);
    talk_and_disconnect(&children);
    while (access("written", F_OK) != 0) usleep(1000);
}

/// This child frees what its parent disconnects, and leaves to MPI_Finalize what its parent frees.
static void careless_child(void) {
    MPI_Comm parents = parent();
    talk(merged(parents, 1));
    MPI_Comm_free(&parents);
    atexit(write_the_file);
}

static void freed_child_leaves(void) {
    MPI_Comm children = spawn("careless_child", 2, MPI_COMM_WORLD);
    MPI_Comm all = merged(children, 0);
    talk(all);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&children);
    for (int found = 0; access("written", F_OK) != 0; usleep(1000)) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
}

static unsigned long long level_of(const char* name) {
    int index = 0;
    int count = 0;
    unsigned long long level = 0;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    CHECK(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_LEVEL, &index) == MPI_SUCCESS);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    MPI_T_pvar_start(session, handle);
    CHECK(MPI_T_pvar_read(session, handle, &level) == MPI_SUCCESS);
    MPI_T_pvar_session_free(&session);
    return level;
}

/// A job that has ended holds none of the budget, and its records are freed when the next job is spawned.
static void task_farm(void) {
    int found = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &found);
    const unsigned long long credit = level_of("budget_credit");
    const unsigned long long peers = level_of("peers");
    for (int task = 0; task < 5; ++task) {
        MPI_Comm children = spawn("child", 2, MPI_COMM_WORLD);
        talk(children);
        CHECK(level_of("budget_credit") > credit && level_of("peers") == peers + 2);
        MPI_Comm_disconnect(&children);
        for (; level_of("budget_credit") != credit; usleep(1000)) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        }
    }
    MPI_T_finalize();
}

enum { flood_length = 3000 };

/// This child's sends complete as buffered copies, which must still be delivered after the communicator is freed.
static void flooding_child(void) {
    MPI_Comm parents = parent();
    for (int number = 0; number < flood_length; ++number) MPI_Send(&number, 1, MPI_INT, 0, 0, parents);
    MPI_Comm_free(&parents);
}

static void flooded(void) {
    MPI_Comm children = spawn("flooding_child", 2, MPI_COMM_WORLD);
    for (int count = 0; count < 2 * flood_length; ++count) {
        int number = -1;
        MPI_Recv(&number, 1, MPI_INT, count / flood_length, 0, children, MPI_STATUS_IGNORE);
        CHECK(number == count % flood_length);
    }
}

static void child_of_two_hosts(void) {
    MPI_Comm beside;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &beside);
    CHECK(size_of(beside) == (rank_in(MPI_COMM_WORLD) < 2 ? 2 : 1));
    plain_from(MPI_COMM_WORLD);
    child();
}

static void elsewhere(void) {
    MPI_Comm children;
    char* words[] = {"child_of_two_hosts", NULL};
    MPI_Comm_spawn(program, words, 3, info_with("hosts", "b:2,c:1"), 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    talk_and_disconnect(&children);
}

static void of_no_mpi_program(void) {
    MPI_Comm children;
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
}

static void dying_child(void) { raise(SIGKILL); }

static void child_dies(void) {
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, spawn("dying_child", 1, MPI_COMM_WORLD), MPI_STATUS_IGNORE);
}

static void child_with_a_session(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    talk(parent());
    MPI_Session_finalize(&session);
}

static void of_a_session(void) { talk(spawn("child_with_a_session", 2, MPI_COMM_WORLD)); }

int main(int argc, char** argv) {
    const struct Role roles[] = {
        ROLE(child),
        ROLE(plain),
        ROLE(from_threads),
        ROLE(print_startup),
        ROLE(multiple),
        ROLE(refusals),
        ROLE(older_sibling),
        ROLE(younger_sibling),
        ROLE(siblings),
        ROLE(slow_child),
        ROLE(finalize_waits),
        ROLE(free_child),
        ROLE(disconnected_child_leaves),
        ROLE(dying_child),
        ROLE(child_dies),
        ROLE(careless_child),
        ROLE(freed_child_leaves),
        ROLE(task_farm),
        ROLE(flooding_child),
        ROLE(flooded),
        ROLE(child_of_two_hosts),
        ROLE(elsewhere),
        ROLE(of_no_mpi_program),
        ROLE(child_with_a_session),
        ROLE(of_a_session),
        {NULL, NULL},
    };
    const int with_world = argc < 2 || strcmp(argv[1], "child_with_a_session") != 0;
    const int threaded = argc > 1 && strcmp(argv[1], "from_threads") == 0;
    int provided = 0;
    if (with_world) MPI_Init_thread(NULL, NULL, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    run_role(roles, argv);
    if (with_world) MPI_Finalize();
}
