// An MPI program that does what its arguments say, for the tests of the launcher to watch.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int rank;
static int size;

static int greet(void) {
    const int left = (rank + size - 1) % size;
    int received = -1;
    int found = 0;
    int* application = NULL;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void*)&application, &found);
    printf("rank %d of %d, program %d\n", rank, size, found ? *application : 0);
    return received != left;
}

/// Rank 1 ends in the given way, while the others wait for it.
static void die(const char* way, int number) {
    if (rank == 1) {
        fputs("last words\n", stderr);
        if (strcmp(way, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, number);
        if (strcmp(way, "signal") == 0) raise(number);
        exit(number);
    }
    for (;;) pause();
}

/// Waits for SIGUSR1, and prints the signal's number.
static void await_signal(void) {
    sigset_t signals;
    int received = 0;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    printf("pid %d\n", getpid());
    fflush(stdout);
    sigwait(&signals, &received);
    printf("signal %d\n", received);
}

/// Prints the lowest rank on this rank's host.
static void print_host_leader(void) {
    MPI_Comm host = MPI_COMM_NULL;
    int lowest = rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Bcast(&lowest, 1, MPI_INT, 0, host);
    printf("rank %d is with %d\n", rank, lowest);
    MPI_Comm_free(&host);
}

/// `words` are a value of the key "host" or else "", a number of ranks, and a command that ends in "child".
static void spawn(char** words) {
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Info info = MPI_INFO_NULL;
    char why[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Info_create(&info);
    if (*words[0] != 0) MPI_Info_set(info, "host", words[0]);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Publish_name("the service", MPI_INFO_NULL, "the port");
    const int code =
        MPI_Comm_spawn(words[2], words + 3, atoi(words[1]), info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    if (code == MPI_SUCCESS) {
        MPI_Barrier(children);
        MPI_Comm_disconnect(&children);
    } else if (rank == 0) {
        MPI_Error_string(code, why, &length);
        puts(why);
    }
    MPI_Info_free(&info);
}

static void connect_to_parents(void) {
    MPI_Comm parents = MPI_COMM_NULL;
    char port[MPI_MAX_PORT_NAME];
    int count = 0;
    MPI_Comm_get_parent(&parents);
    MPI_Comm_remote_size(parents, &count);
    MPI_Lookup_name("the service", MPI_INFO_NULL, port);
    printf("child %d of %d has %d parents and %s\n", rank, size, count, port);
    MPI_Barrier(parents);
    MPI_Comm_disconnect(&parents);
}

/// Prompts for a name, and exits without flushing.
static void ask_name(void) {
    char name[16] = "";
    printf("a line\nname? ");
    if (fgets(name, sizeof name, stdin) != NULL) printf("hello %s", name);
    _exit(3);
}

/// The child leaves as any program does, through the exit handlers.
static int fork_child(void) {
    int status = -1;
    const pid_t child = fork();
    if (child == 0) exit(0);
    return child < 0 || waitpid(child, &status, 0) != child || status != 0 || greet();
}

/// Rank 0 computes for ever, and the others wait for it.
static void stall(void) {
    while (rank == 0) pause();
    MPI_Recv(NULL, 0, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/// Stalls after a message that rank 0 never receives.
static void send_and_stall(void) {
    if (rank != 0) {
        MPI_Send(NULL, 0, MPI_INT, 0, 7, MPI_COMM_WORLD);
        printf("pid %d\n", getpid());
    }
    stall();
}

/// Keeps every link between neighbours in use.
static void exchange_for_ever(void) {
    for (int round = 0;; ++round) {
        MPI_Sendrecv(NULL, 0, MPI_INT, (rank + 1) % size, 0, NULL, 0, MPI_INT, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (round == 1) printf("pid %d\n", getpid());
        usleep(10000);
    }
}

int main(int argc, char** argv) {
    const char* action = argc > 1 ? argv[1] : "greet";
    int status = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(action, "greet") == 0) status = greet();
    if (strcmp(action, "die") == 0) die(argv[2], atoi(argv[3]));
    if (strcmp(action, "leave") == 0) return 0;
    if (strcmp(action, "hold") == 0) await_signal();
    if (strcmp(action, "stall") == 0) stall();
    if (strcmp(action, "pester") == 0) send_and_stall();
    if (strcmp(action, "chat") == 0) exchange_for_ever();
    if (strcmp(action, "ask") == 0) ask_name();
    if (strcmp(action, "fork") == 0) status = greet() || fork_child();
    if (strcmp(action, "neighbours") == 0) print_host_leader();
    if (strcmp(action, "spawn") == 0) spawn(argv + 2);
    if (strcmp(action, "child") == 0) connect_to_parents();
    if (strcmp(action, "system") == 0 && rank == 0) status = system(argv[2]) != 0;
    if (strcmp(action, "library") == 0) {
        char version[MPI_MAX_LIBRARY_VERSION_STRING];
        int length = 0;
        MPI_Get_library_version(version, &length);
        puts(version);
    }
    MPI_Finalize();
    return status;
}
