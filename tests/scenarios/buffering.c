// Programs in which rank 1 runs ahead of rank 0, and depends on how its messages are buffered.

#include <pthread.h>
#include <time.h>

#include "job.h"

enum { DATA_TAG, DONE_TAG, HEARTBEAT_TAG };
/// A flood of this size exceeds a budget of 1 MiB.
enum { FLOOD = 3000 };
/// Longer than a sender waits for credit before a budget grows without proof of a standstill.
static const double patient_seconds = 12;

static void send_all(long messages, long bytes) {
    long* buffer = resident(bytes);
    for (buffer[0] = 0; buffer[0] < messages; buffer[0]++)
        MPI_Send(buffer, bytes, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD);
    free(buffer);
}

static void receive_range(long first, long end, long bytes) {
    long* buffer = resident(bytes);
    for (long i = first; i < end; i++) {
        MPI_Recv(buffer, bytes, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(buffer[0] == i, "order of messages");
    }
    free(buffer);
}

static int has_come(int source, int tag) {
    int found = 0;
    MPI_Iprobe(source, tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return found;
}

static void tell(int to, int tag) { MPI_Send(NULL, 0, MPI_INT, to, tag, MPI_COMM_WORLD); }
static void hear(int from, int tag) { MPI_Recv(NULL, 0, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

/// A safe program: the receiver is slow, and the sender stays outside MPI after its last send.
static void absent_sender(long messages, long bytes) {
    if (rank == 1) {
        send_all(messages, bytes);
        stay_away_until("received");
        return;
    }
    for (long i = 0; i < messages; i++) {
        for (int polls = 0; i % (messages / 20) == 0 && polls < 50; polls++) has_come(1, DONE_TAG), usleep(100);
        receive_range(i, i + 1, bytes);
    }
    create_marker("received");
}

static void drain_after_barrier(long messages, long bytes) {
    if (rank == 1) send_all(messages, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0) return;
    long seen = 0;
    for (; has_come(MPI_ANY_SOURCE, DATA_TAG); seen++) receive_range(seen, seen + 1, bytes);
    check(seen == messages, "number of messages after the barrier");
}

static void probe_behind_others(long messages, long unused) {
    (void)unused;
    if (rank == 1) {
        send_all(messages, sizeof(long));
        tell(0, DONE_TAG);
        create_marker("sent");
        return;
    }
    stay_away_until("sent");
    check(has_come(1, DONE_TAG), "result of the probe");
    hear(1, DONE_TAG);
    receive_range(0, messages, sizeof(long));
}

static void broadcast_ahead(long broadcasts, long unused) {
    (void)unused;
    while (rank == 0 && !has_come(1, DONE_TAG)) continue;
    for (long i = 0; i < broadcasts; i++) {
        long value = rank == 1 ? i : -1;
        MPI_Bcast(&value, 1, MPI_LONG, 1, MPI_COMM_WORLD);
        check(value == i, "broadcast value");
    }
    rank == 1 ? tell(0, DONE_TAG) : hear(1, DONE_TAG);
}

/// Rank 3 sends to rank 2 until the others are done, so the job never stands still as a whole.
static void keep_up_a_heartbeat(void) {
    for (int last = 0; !last;) {
        if (rank == 3) {
            usleep(100000);
            last = access("received", F_OK) == 0;
            MPI_Send(&last, 1, MPI_INT, 2, HEARTBEAT_TAG, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&last, 1, MPI_INT, 3, HEARTBEAT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

/// Rank 1 floods rank 0 and says that it is done. Rank 0 first runs `occupied`, which returns how many messages it got.
static void flood_beside_a_heartbeat(long (*occupied)(void)) {
    if (rank > 1) {
        keep_up_a_heartbeat();
    } else if (rank == 1) {
        send_all(FLOOD, KIB);
        tell(0, DONE_TAG);
    } else {
        receive_range(occupied(), FLOOD, KIB);
        hear(1, DONE_TAG);
        create_marker("received");
    }
}

static long poll_until_done(void) {
    while (!has_come(1, DONE_TAG)) usleep(1000);
    return 0;
}

static long test_many_until_done(void) {
    enum { MANY = 100000 };
    static MPI_Request requests[MANY];
    static int indices[MANY];
    for (int i = 0; i < MANY; i++) MPI_Irecv(NULL, 0, MPI_INT, 0, DONE_TAG, MPI_COMM_SELF, &requests[i]);
    for (int count = 0; !has_come(1, DONE_TAG); usleep(20000))
        MPI_Testsome(MANY, requests, &count, indices, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++) MPI_Cancel(&requests[i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    return 0;
}

static void* idle(void* unused) {
    pause();
    return unused;
}

static long wait_beside_a_thread(void) {
    pthread_t thread;
    check(pthread_create(&thread, NULL, idle, NULL) == 0, "result of starting a thread");
    MPI_Probe(1, DONE_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return 0;
}

static long poll_for_a_while(void) {
    for (const double until = MPI_Wtime() + patient_seconds; MPI_Wtime() < until; usleep(1000)) has_come(1, DONE_TAG);
    return 0;
}

static long compute_between_polls(void) {
    for (const double until = MPI_Wtime() + patient_seconds; MPI_Wtime() < until;) {
        for (const clock_t end = clock() + CLOCKS_PER_SEC / 500; clock() < end;) continue;
        has_come(1, DONE_TAG);
    }
    return 0;
}

static long consume_between_polls(void) {
    long received = 0;
    for (const double until = MPI_Wtime() + patient_seconds; MPI_Wtime() < until; received++) {
        for (int polls = 0; polls < 50; polls++) has_come(1, DONE_TAG), usleep(10000);
        receive_range(received, received + 1, KIB);
    }
    return received;
}

/// Rank 0 waits for rank 2 before it receives the flood. Rank 2 waits for rank 1 to be done, or sleeps. Rank 3 stays
/// outside MPI, so no standstill can be proven.
static void flood_behind_rank_2(int sleeps) {
    if (rank == 3) {
        stay_away_until("received");
    } else if (rank == 2) {
        sleeps ? (void)sleep(patient_seconds) : hear(1, DONE_TAG);
        tell(0, DONE_TAG);
    } else if (rank == 1) {
        send_all(FLOOD, KIB);
        if (!sleeps) tell(2, DONE_TAG);
    } else {
        hear(2, DONE_TAG);
        has_come(1, DONE_TAG);
        receive_range(0, FLOOD, KIB);
        create_marker("received");
    }
}

static void* work_half_of_the_time(void* unused) {
    while (usleep(2000) == 0) {
        for (const clock_t end = clock() + CLOCKS_PER_SEC / 500; clock() < end;) continue;
    }
    return unused;
}

/// Ranks 0 and 1 flood each other before they receive.
static void exchange_beside_busy_threads(void) {
    if (rank > 1) return;
    pthread_t thread;
    check(pthread_create(&thread, NULL, work_half_of_the_time, NULL) == 0, "result of starting a thread");
    long buffer[KIB / sizeof(long)] = {0};
    for (; buffer[0] < FLOOD; buffer[0]++) MPI_Send(buffer, KIB, MPI_BYTE, 1 - rank, DATA_TAG, MPI_COMM_WORLD);
    for (long i = 0; i < FLOOD; i++) {
        MPI_Recv(buffer, KIB, MPI_BYTE, 1 - rank, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(buffer[0] == i, "order of messages");
    }
}

/// In the order of the names in scenarios.py.
static void past_the_budget(long way, long unused) {
    (void)unused;
    long (*const occupations[])(void) = {poll_until_done,  test_many_until_done,  wait_beside_a_thread,
                                         poll_for_a_while, compute_between_polls, consume_between_polls};
    const long known = sizeof occupations / sizeof *occupations;
    if (way < known) {
        flood_beside_a_heartbeat(occupations[way]);
    } else if (way < known + 2) {
        flood_behind_rank_2(way > known);
    } else {
        exchange_beside_busy_threads();
    }
}

int main(int argc, char** argv) {
    const Case cases[] = {{"absent_sender", absent_sender},
                          {"drain_after_barrier", drain_after_barrier},
                          {"probe_behind_others", probe_behind_others},
                          {"broadcast_ahead", broadcast_ahead},
                          {"past_the_budget", past_the_budget},
                          {0}};
    thread_level = MPI_THREAD_MULTIPLE;
    return run_case(argc, argv, cases);
}
