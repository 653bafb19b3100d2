/* The patterns that are timed. Those between two ranks run on all pairs (0 and 1, 2 and 3) at once. */
#include "patterns.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { line = 64, longest_window = 64, depth = 8192 };

static MPI_Request requests[depth];
static MPI_Status statuses[depth];

int messages_in_window(int bytes) { return bytes <= 1 << 16 ? longest_window : bytes <= 1 << 22 ? 8 : 1; }

static unsigned char* block(const struct Run* run, unsigned char* buffer, int index) {
    return buffer + (size_t)index * run->bytes;
}

/* Stores whole words, as programs do. A copy that loaded a word just after a store to one byte would stall. */
static void mark(const struct Run* run, unsigned char* data, int blocks) {
    const unsigned char stamp = run->step;
    const size_t bytes = run->bytes;
    const uint64_t word = stamp * UINT64_C(0x0101010101010101);
    for (int index = 0; run->touches && index < blocks; ++index, data += bytes) {
        size_t at = 0;
        for (; at + sizeof word <= bytes; at += line) memcpy(data + at, &word, sizeof word);
        if (at < bytes) data[at] = stamp;
    }
}

static void check(const struct Run* run, const unsigned char* data, int blocks) {
    const unsigned char stamp = run->step;
    const size_t bytes = run->bytes;
    unsigned wrong = 0;
    for (int index = 0; run->touches && index < blocks; ++index, data += bytes) {
        for (size_t at = 0; at < bytes; at += line) wrong |= data[at] ^ stamp;
    }
    if (wrong != 0) give_up("wrong data arrived");
}

static int doubles(const struct Run* run) { return run->bytes / (int)sizeof(double); }

static void mark_doubles(const struct Run* run, int blocks) {
    const double stamp = (double)run->step;
    const size_t count = run->touches ? doubles(run) : 0;
    for (int index = 0; index < blocks; ++index) {
        double* values = (double*)block(run, run->out, index);
        for (size_t at = 0; at < count; at += line / sizeof(double)) values[at] = stamp;
    }
}

static void check_sum(const struct Run* run, int terms) {
    const double sum = (double)run->step * terms;
    const double* values = (const double*)run->in;
    const size_t count = run->touches ? doubles(run) : 0;
    bool right = true;
    for (size_t at = 0; at < count; at += line / sizeof(double)) right &= values[at] == sum;
    if (!right) give_up("a sum is wrong");
}

static int partner(const struct Run* run) { return run->rank ^ 1; }
static bool unpaired(const struct Run* run) { return partner(run) >= run->ranks; }
static bool leads(const struct Run* run) { return run->rank % 2 == 0; }
/* The root moves on with each step, so that no rank can run ahead. */
static int root(const struct Run* run) { return (int)(run->step % run->ranks); }

static int bounce(const struct Run* run, int count, MPI_Datatype type, int tag) {
    for (int turn = 0; turn < 2 && !unpaired(run); ++turn) {
        if (run->rank % 2 == turn) {
            mark(run, run->out, 1);
            MPI_Send(run->out, count, type, partner(run), tag, WORLD);
        } else {
            MPI_Recv(run->in, count, type, partner(run), tag, WORLD, MPI_STATUS_IGNORE);
            check(run, run->in, 1);
        }
    }
    return 2;
}

static int pingpong(const struct Run* run) { return bounce(run, run->bytes, MPI_BYTE, 0); }
static int strided(const struct Run* run) { return bounce(run, 1, run->column, 0); }

static void acknowledge(const struct Run* run) {
    if (leads(run)) {
        MPI_Recv(NULL, 0, MPI_BYTE, partner(run), 1, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, partner(run), 1, WORLD);
    }
}

static int stream(const struct Run* run) {
    const int window = messages_in_window(run->bytes);
    if (unpaired(run)) return window;
    for (int index = 0; index < window; ++index) {
        if (leads(run)) {
            mark(run, block(run, run->out, index), 1);
            MPI_Isend(block(run, run->out, index), run->bytes, MPI_BYTE, partner(run), 0, WORLD, &requests[index]);
        } else {
            MPI_Irecv(block(run, run->in, index), run->bytes, MPI_BYTE, partner(run), 0, WORLD, &requests[index]);
        }
    }
    MPI_Waitall(window, requests, statuses);
    if (!leads(run)) check(run, run->in, window);
    acknowledge(run);
    return window;
}

/* Nothing holds the sender back but the MPI's own flow control. */
static int flood(const struct Run* run) {
    if (unpaired(run)) return 1;
    if (leads(run)) {
        mark(run, run->out, 1);
        MPI_Send(run->out, run->bytes, MPI_BYTE, partner(run), 0, WORLD);
    } else {
        MPI_Recv(run->in, run->bytes, MPI_BYTE, partner(run), 0, WORLD, MPI_STATUS_IGNORE);
        check(run, run->in, 1);
    }
    return 1;
}

static int halo(const struct Run* run) {
    const int before = (run->rank + run->ranks - 1) % run->ranks;
    const int after = (run->rank + 1) % run->ranks;
    mark(run, run->out, 1);
    MPI_Irecv(run->in, run->bytes, MPI_BYTE, before, 0, WORLD, &requests[0]);
    MPI_Irecv(block(run, run->in, 1), run->bytes, MPI_BYTE, after, 1, WORLD, &requests[1]);
    MPI_Isend(run->out, run->bytes, MPI_BYTE, after, 0, WORLD, &requests[2]);
    MPI_Isend(run->out, run->bytes, MPI_BYTE, before, 1, WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
    check(run, run->in, 2);
    return 1;
}

/* Receives that are matched in the reverse order of their posting. */
static int match(const struct Run* run) {
    const bool receives = !unpaired(run) && !leads(run);
    for (int tag = 0; receives && tag < depth; ++tag) {
        MPI_Irecv(NULL, 0, MPI_BYTE, partner(run), tag, WORLD, &requests[tag]);
    }
    MPI_Barrier(WORLD);
    for (int tag = depth - 1; !unpaired(run) && leads(run) && tag >= 0; --tag) {
        MPI_Send(NULL, 0, MPI_BYTE, partner(run), tag, WORLD);
    }
    if (receives) MPI_Waitall(depth, requests, statuses);
    return depth;
}

struct Bouncer {
    struct Run run;
    int tag;
    int rounds;
};

static void* bounce_in_thread(void* argument) {
    const struct Bouncer* bouncer = argument;
    for (int round = 0; round < bouncer->rounds; ++round) {
        bounce(&bouncer->run, bouncer->run.bytes, MPI_BYTE, bouncer->tag);
    }
    return NULL;
}

static int threads(const struct Run* run) {
    const int rounds = 4 * messages_in_window(run->bytes);
    struct Bouncer first = {*run, 0, rounds};
    struct Bouncer second = {*run, 1, rounds};
    second.run.out = block(run, run->out, 1);
    second.run.in = block(run, run->in, 1);
    pthread_t thread;
    if (pthread_create(&thread, NULL, bounce_in_thread, &second) != 0) give_up("cannot start a thread");
    bounce_in_thread(&first);
    if (pthread_join(thread, NULL) != 0) give_up("cannot join a thread");
    return 4 * rounds;
}

static int barrier(const struct Run* run) {
    (void)run;
    MPI_Barrier(WORLD);
    return 1;
}

static int bcast(const struct Run* run) {
    if (run->rank == root(run)) mark(run, run->in, 1);
    MPI_Bcast(run->in, run->bytes, MPI_BYTE, root(run), WORLD);
    check(run, run->in, 1);
    return 1;
}

static int gather(const struct Run* run) {
    mark(run, run->out, 1);
    MPI_Gather(run->out, run->bytes, MPI_BYTE, run->in, run->bytes, MPI_BYTE, root(run), WORLD);
    if (run->rank == root(run)) check(run, run->in, run->ranks);
    return 1;
}

static int scatter(const struct Run* run) {
    if (run->rank == root(run)) mark(run, run->out, run->ranks);
    MPI_Scatter(run->out, run->bytes, MPI_BYTE, run->in, run->bytes, MPI_BYTE, root(run), WORLD);
    check(run, run->in, 1);
    return 1;
}

static int allgather(const struct Run* run) {
    mark(run, run->out, 1);
    MPI_Allgather(run->out, run->bytes, MPI_BYTE, run->in, run->bytes, MPI_BYTE, WORLD);
    check(run, run->in, run->ranks);
    return 1;
}

static int alltoall(const struct Run* run) {
    mark(run, run->out, run->ranks);
    MPI_Alltoall(run->out, run->bytes, MPI_BYTE, run->in, run->bytes, MPI_BYTE, WORLD);
    check(run, run->in, run->ranks);
    return 1;
}

static int reduce(const struct Run* run) {
    mark_doubles(run, 1);
    MPI_Reduce(run->out, run->in, doubles(run), MPI_DOUBLE, MPI_SUM, root(run), WORLD);
    if (run->rank == root(run)) check_sum(run, run->ranks);
    return 1;
}

static int allreduce(const struct Run* run) {
    mark_doubles(run, 1);
    MPI_Allreduce(run->out, run->in, doubles(run), MPI_DOUBLE, MPI_SUM, WORLD);
    check_sum(run, run->ranks);
    return 1;
}

static int iallreduce(const struct Run* run) {
    mark_doubles(run, 1);
    MPI_Iallreduce(run->out, run->in, doubles(run), MPI_DOUBLE, MPI_SUM, WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    check_sum(run, run->ranks);
    return 1;
}

static int reduce_scatter(const struct Run* run) {
    mark_doubles(run, run->ranks);
    MPI_Reduce_scatter_block(run->out, run->in, doubles(run), MPI_DOUBLE, MPI_SUM, WORLD);
    check_sum(run, run->ranks);
    return 1;
}

static int scan(const struct Run* run) {
    mark_doubles(run, 1);
    MPI_Scan(run->out, run->in, doubles(run), MPI_DOUBLE, MPI_SUM, WORLD);
    check_sum(run, run->rank + 1);
    return 1;
}

static int comm_dup(const struct Run* run) {
    (void)run;
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_free(&copy);
    return 1;
}

static int next_rank(const struct Run* run) { return (run->rank + 1) % run->ranks; }

static int put(const struct Run* run) {
    mark(run, run->out, 1);
    MPI_Put(run->out, run->bytes, MPI_BYTE, next_rank(run), 0, run->bytes, MPI_BYTE, run->window);
    MPI_Win_flush(next_rank(run), run->window);
    return 1;
}

static int get(const struct Run* run) {
    MPI_Get(run->out, run->bytes, MPI_BYTE, next_rank(run), 0, run->bytes, MPI_BYTE, run->window);
    MPI_Win_flush(next_rank(run), run->window);
    return 1;
}

static int accumulate(const struct Run* run) {
    mark_doubles(run, 1);
    const int count = doubles(run);
    MPI_Accumulate(run->out, count, MPI_DOUBLE, next_rank(run), 0, count, MPI_DOUBLE, MPI_SUM, run->window);
    MPI_Win_flush(next_rank(run), run->window);
    return 1;
}

static int fetch_add(const struct Run* run) {
    const long one = 1;
    long before = 0;
    MPI_Fetch_and_op(&one, &before, MPI_LONG, next_rank(run), 0, MPI_SUM, run->window);
    MPI_Win_flush(next_rank(run), run->window);
    if (before != run->step - 1) give_up("a fetched counter is wrong");
    return 1;
}

static int write_all(const struct Run* run) {
    mark(run, run->out, 1);
    const int code = MPI_File_write_at_all(run->file, 0, run->out, run->bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS) give_up("cannot write the file");
    return 1;
}

static int write_alone(const struct Run* run) {
    mark(run, run->out, 1);
    const int code = MPI_File_write_at(run->file, 0, run->out, run->bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS) give_up("cannot write the file");
    return 1;
}

const struct Pattern patterns[] = {
    {"pingpong", pingpong, 0},
    {"stream", stream, block_per_message},
    {"flood", flood, 0},
    {"halo", halo, 0},
    {"strided", strided, column_type},
    {"match", match, no_size},
    {"threads", threads, many_threads},
    {"barrier", barrier, no_size},
    {"bcast", bcast, 0},
    {"gather", gather, block_per_rank},
    {"scatter", scatter, block_per_rank},
    {"allgather", allgather, block_per_rank},
    {"alltoall", alltoall, block_per_rank},
    {"reduce", reduce, whole_doubles},
    {"allreduce", allreduce, whole_doubles},
    {"iallreduce", iallreduce, whole_doubles},
    {"reduce_scatter", reduce_scatter, whole_doubles | block_per_rank},
    {"scan", scan, whole_doubles},
    {"comm_dup", comm_dup, no_size},
    {"put", put, allocated_window},
    {"get", get, allocated_window},
    {"accumulate", accumulate, allocated_window | whole_doubles},
    {"fetch_add", fetch_add, allocated_window | no_size},
    {"put_created", put, created_window},
    {"get_created", get, created_window},
    {"accumulate_created", accumulate, created_window | whole_doubles},
    {"write_all", write_all, open_file | whole_doubles},
    {"write_all_holes", write_all, open_file | whole_doubles | tiles_of_128 | unwritten_tiles},
    {"write_runs_8", write_alone, open_file | whole_doubles | tiles_of_8},
    {"write_runs_128", write_alone, open_file | whole_doubles | tiles_of_128},
    {"write_runs_1k", write_alone, open_file | whole_doubles},
    {"write_runs_sparse", write_alone, open_file | whole_doubles | tiles_of_128 | sparse_tiles},
    {NULL, NULL, 0},
};
