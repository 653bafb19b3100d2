// Safe programs that show how messages move, and what a rank does meanwhile.

#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "job.h"

static void fill(char* data, long bytes, int seed) {
    for (long i = 0; i < bytes; i++) data[i] = (char)(i % 251 + seed);
}

static void check_filled(const char* data, long bytes, int seed) {
    for (long i = 0; i < bytes; i++) check(data[i] == (char)(i % 251 + seed), "data");
}

/// Passes messages of growing sizes round the ring, and runs a collective.
static void ring(long shortest, long longest) {
    char* data = resident(2 * longest);
    const int previous = (rank + ranks - 1) % ranks;
    for (long bytes = shortest; bytes <= longest; bytes *= 4) {
        fill(data, bytes, rank);
        MPI_Sendrecv(data, bytes, MPI_CHAR, (rank + 1) % ranks, 0, data + bytes, bytes, MPI_CHAR, previous, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check_filled(data + bytes, bytes, previous);
    }
    free(data);
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    check(sum == ranks, "sum");
}

/// Whether the kernel lets rank 1 read the memory of rank 0. Also gives rank 1 the process id of rank 0.
static int cma_is_allowed(pid_t* process) {
    char byte = 0;
    struct {
        pid_t process;
        char* address;
    } first = {getpid(), &byte};
    MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, MPI_COMM_WORLD);
    const struct iovec here = {&byte, 1}, there = {first.address, 1};
    int allowed = process_vm_readv(first.process, &here, 1, &there, 1, 0) == 1;
    MPI_Bcast(&allowed, 1, MPI_INT, 1, MPI_COMM_WORLD);
    *process = first.process;
    return allowed;
}

static void expect_signal(sigset_t* signals) {
    sigemptyset(signals);
    sigaddset(signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, signals, NULL);
}

/// The sender stays outside MPI until a signal says that its message has arrived.
static void absent_sender(long bytes, long timeout) {
    pid_t sender = 0;
    if (!cma_is_allowed(&sender)) {
        if (rank == 0) printf("no cross-memory attach\n");
        return;
    }
    char* data = resident(bytes);
    if (rank == 0) {
        sigset_t received;
        expect_signal(&received);
        fill(data, bytes, 5);
        MPI_Request request;
        MPI_Isend(data, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        check(sigtimedwait(&received, NULL, &(struct timespec){timeout, 0}) == SIGUSR1, "progress without the sender");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(data, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(kill(sender, SIGUSR1) == 0, "result of kill");
        check_filled(data, bytes, 5);
    }
    free(data);
}

/// For an oversubscribed host. Rank 1 stays outside MPI until more has been sent to it than its inbox holds. Cancelled
/// messages have been through the staging pool before, and must have left no trace.
static void absent_receiver(long bytes, long timeout) {
    enum { cancelled_messages = 100, messages = 8 };
    char* data = resident(bytes);
    for (int i = 0; rank == 0 && i < cancelled_messages; i++) {
        MPI_Request request;
        MPI_Issend(data, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    sigset_t sent;
    expect_signal(&sent);
    pid_t receiver = getpid();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Bcast(&receiver, sizeof receiver, MPI_BYTE, 1, MPI_COMM_WORLD);
    if (rank == 1)
        check(sigtimedwait(&sent, NULL, &(struct timespec){timeout, 0}) == SIGUSR1, "progress without the receiver");
    for (int i = 0; i < messages; i++) {
        if (rank == 0) {
            fill(data, bytes, i);
            MPI_Send(data, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        } else if (rank == 1) {
            MPI_Recv(data, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            check_filled(data, bytes, i);
        }
    }
    if (rank == 0) check(kill(receiver, SIGUSR1) == 0, "result of kill");
    free(data);
}

/// Rank 0 waits for a late rank 1 in three ways, and prints the processor time that this took.
static void idle(long milliseconds, long tag) {
    const clock_t began = clock();
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Ssend(NULL, 0, MPI_INT, 1, tag, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        printf("busy_ms %ld\n", (long)((clock() - began) * 1000 / CLOCKS_PER_SEC));
    } else {
        usleep(milliseconds * 1000);
        MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD);
        usleep(milliseconds * 1000);
        MPI_Recv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(milliseconds * 1000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/// A buffer whose parts all share one part's memory, but for the last, which has its own.
static char* mirrored(long parts, long part) {
    const int file = memfd_create("part", 0);
    check(file >= 0 && ftruncate(file, part) == 0, "result of memfd_create");
    char* data = mmap(NULL, parts * part, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    check(data != MAP_FAILED, "result of mmap");
    for (long i = 0; i < parts - 1; i++)
        check(mmap(data + i * part, part, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED,
              "result of mmap");
    close(file);
    return data;
}

static void huge_message(long parts, long part) {
    const MPI_Count bytes = parts * part;
    char* data = mirrored(parts, part);
    if (rank == 0) {
        fill(data, part, 1);
        fill(data + bytes - part, part, 2);
        MPI_Send_c(data, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Status status;
    MPI_Recv_c(data, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status);
    check_filled(data, part, 1);
    check_filled(data + bytes - part, part, 2);
    MPI_Count received = 0;
    int narrow = 0;
    MPI_Get_count_c(&status, MPI_CHAR, &received);
    MPI_Get_count(&status, MPI_CHAR, &narrow);
    check(received == bytes && narrow == MPI_UNDEFINED, "count");
}

/// Rank 0 goes straight to MPI_Finalize, with one message in a buffer and one in a freed request.
static void leave_early(long bytes, long tag) {
    static char* data;
    data = resident(bytes);
    if (rank == 0) {
        fill(data, bytes, 1);
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(data, bytes, MPI_CHAR, 1, tag, MPI_COMM_WORLD);
        fill(data, bytes, 2);
        MPI_Request request;
        MPI_Isend(data, bytes, MPI_CHAR, 1, tag, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
        return;
    }
    for (int seed = 1; seed <= 2; seed++) {
        usleep(100 * 1000);
        MPI_Recv(data, bytes, MPI_CHAR, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check_filled(data, bytes, seed);
    }
}

int main(int argc, char** argv) {
    const Case cases[] = {{"ring", ring},
                          {"absent_sender", absent_sender},
                          {"absent_receiver", absent_receiver},
                          {"idle", idle},
                          {"huge_message", huge_message},
                          {"leave_early", leave_early},
                          {0}};
    return run_case(argc, argv, cases);
}
