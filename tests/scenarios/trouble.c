// Programs that cannot go on without help: unsafe ones, deadlocked ones and those that run out of memory.

#include "job.h"

static void receive_all(long* buffer, long messages, long words, int from) {
    for (long i = 0; i < messages; i++) {
        MPI_Recv(buffer, words, MPI_LONG, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(buffer[0] == i && buffer[words - 1] == i, "message");
    }
}

/// Every rank sends all its messages round the ring before it receives any. A lone rank sends to itself.
static void send_first(long messages, long words) {
    long* buffer = resident(words * sizeof *buffer);
    for (long i = 0; i < messages; i++) {
        buffer[0] = buffer[words - 1] = i;
        MPI_Send(buffer, words, MPI_LONG, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
    }
    receive_all(buffer, messages, words, (rank + ranks - 1) % ranks);
    free(buffer);
}

static void wait_first(long messages, long words) {
    long* buffer = resident(messages * words * sizeof *buffer);
    MPI_Request* requests = resident(messages * sizeof *requests);
    for (long i = 0; i < messages; i++) {
        buffer[i * words] = buffer[i * words + words - 1] = i;
        MPI_Isend(&buffer[i * words], words, MPI_LONG, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    memset(buffer, 0, messages * words * sizeof *buffer);
    receive_all(buffer, messages, words, (rank + ranks - 1) % ranks);
    free(buffer);
    free(requests);
}

/// The last rank joins a barrier. The others wait for a message that nobody sends.
static void deadlock(long tag, long count) {
    if (rank == ranks - 1) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(NULL, count, MPI_INT, (rank + 1) % ranks, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/// Makes requests until that fails, prints why, and checks that MPI works again once they are freed.
static void hoard_requests(long most, long tag) {
    MPI_Request* requests = resident(most * sizeof *requests);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    long made = 0;
    int code = MPI_SUCCESS;
    while (made < most && (code = MPI_Recv_init(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[made])) == 0)
        made++;
    while (made > 0) MPI_Request_free(&requests[--made]);
    free(requests);

    int error_class = MPI_SUCCESS, length = 0;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_class(code, &error_class);
    MPI_Error_string(code, text, &length);
    check(error_class == MPI_ERR_NO_MEM, "class of error");
    printf("%s\n", text);
    check(MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS, "result of a barrier");
}

int main(int argc, char** argv) {
    const Case cases[] = {{"send_first", send_first},
                          {"wait_first", wait_first},
                          {"deadlock", deadlock},
                          {"hoard_requests", hoard_requests},
                          {0}};
    return run_case(argc, argv, cases);
}
