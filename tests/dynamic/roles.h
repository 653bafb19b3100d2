// Each program here is a set of roles, of which its first argument picks one.
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) check_that(condition, #condition, __LINE__)

static inline void check_that(int holds, const char* condition, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s does not hold\n", line, condition);
    _exit(99);
}

struct Role {
    const char* name;
    void (*run)(void);
};

// clang-format off
#define ROLE(name) {#name, name}
// clang-format on

static char* program;
/// The program's arguments after the role's name.
static char** arguments;

/// An empty entry ends `roles`.
static inline void run_role(const struct Role* roles, char** argv) {
    CHECK(argv[1] != NULL);
    program = argv[0];
    arguments = argv + 2;
    while (roles->name != NULL && strcmp(roles->name, argv[1]) != 0) ++roles;
    CHECK(roles->name != NULL);
    roles->run();
    printf("%s finished\n", argv[1]);
    fflush(stdout);
}

static inline int rank_in(MPI_Comm comm) {
    int rank = -1;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm) {
    int size = -1;
    MPI_Comm_size(comm, &size);
    return size;
}

/// The size of the remote group, if there is one.
static inline int partners_in(MPI_Comm comm) {
    int inter = 0;
    int size = size_of(comm);
    MPI_Comm_test_inter(comm, &inter);
    if (inter) MPI_Comm_remote_size(comm, &size);
    return size;
}

static inline int fails_with(int code, int expected_class, const char* words) {
    int error_class = MPI_SUCCESS;
    int length = 0;
    char string[MPI_MAX_ERROR_STRING];
    MPI_Error_class(code, &error_class);
    MPI_Error_string(code, string, &length);
    if (error_class == expected_class && strstr(string, words) != NULL) return 1;
    fprintf(stderr, "the error was: %s\n", string);
    return 0;
}

static inline MPI_Info info_with(const char* key, const char* value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/// Frees the info object.
static inline int info_says(MPI_Info info, const char* key, const char* expected) {
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value;
    int found = 0;
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return found && strcmp(value, expected) == 0;
}

/// Every process sends each partner a long message, and then all take part in a reduction.
static inline void talk(MPI_Comm comm) {
    enum { length = 20000 };
    const int partners = partners_in(comm);
    int* ours = malloc(sizeof(int[2][length]));
    int* theirs = ours + length;
    MPI_Request* sends = malloc(partners * sizeof *sends);
    for (int index = 0; index < length; ++index) ours[index] = index + rank_in(comm);
    for (int to = 0; to < partners; ++to) MPI_Isend(ours, length, MPI_INT, to, 1, comm, &sends[to]);
    for (int count = 0; count < partners; ++count) {
        MPI_Status status;
        MPI_Recv(theirs, length, MPI_INT, MPI_ANY_SOURCE, 1, comm, &status);
        for (int index = 0; index < length; ++index) CHECK(theirs[index] == index + status.MPI_SOURCE);
    }
    MPI_Waitall(partners, sends, MPI_STATUSES_IGNORE);
    int sum = 0;
    MPI_Allreduce(&ours[1], &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == partners * (partners + 1) / 2);
    free(sends);
    free(ours);
}

static inline void talk_and_disconnect(MPI_Comm* comm) {
    talk(*comm);
    MPI_Comm_disconnect(comm);
    CHECK(*comm == MPI_COMM_NULL);
}
