/* Times one pattern with any MPI, a turn at a time: sweep PATTERN touched|untouched MILLISECONDS ROOM PIPE
 * For each turn every rank reads a size from the pipe. Rank 0 prints "turn" and then, if the size suits the pattern and
 * a buffer fits in ROOM bytes, the size, the microseconds for an operation, and the seconds for all that were timed.
 * With no arguments it lists the patterns. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "patterns.h"

enum { page = 4096, sparse_rounds = 32, largest_sparse_size = 1 << 20 };

void give_up(const char* why) {
    fprintf(stderr, "sweep: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static size_t buffer_bytes(const struct Pattern* pattern, const struct Run* run) {
    size_t blocks = 2;
    if (pattern->needs & block_per_rank) blocks = run->ranks;
    if (pattern->needs & block_per_message) blocks = messages_in_window(run->bytes);
    return blocks * run->bytes;
}

static bool suits(const struct Pattern* pattern, const struct Run* run) {
    if ((pattern->needs & whole_doubles) && run->bytes % sizeof(double) != 0) return false;
    if ((pattern->needs & sparse_tiles) && run->bytes > largest_sparse_size) return false;
    return !(pattern->needs & column_type) || run->bytes % column_stride == 0;
}

/* From malloc, as most programs' buffers are: some ways to copy are fast only from the start of a page. */
static unsigned char* zeroed(size_t bytes) {
    unsigned char* memory = malloc(bytes + 1);
    if (memory == NULL) give_up("out of memory");
    // The compiler would turn malloc and memset into calloc, which leaves the pages unmapped.
    explicit_bzero(memory, bytes);
    return memory;
}

static void open_tiled_file(const struct Pattern* pattern, struct Run* run) {
    const int file_tile = pattern->needs & tiles_of_8 ? 8 : pattern->needs & tiles_of_128 ? 128 : 1024;
    const int rounds = pattern->needs & sparse_tiles ? sparse_rounds : 1;
    const int tiles_in_stride = rounds * run->ranks + (pattern->needs & unwritten_tiles ? 1 : 0);
    const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    if (MPI_File_open(MPI_COMM_WORLD, "sweep.tmp", mode, MPI_INFO_NULL, &run->file) != MPI_SUCCESS) {
        give_up("cannot make the file sweep.tmp");
    }
    MPI_Datatype tile;
    MPI_Datatype spaced;
    MPI_Type_contiguous(file_tile, MPI_BYTE, &tile);
    MPI_Type_create_resized(tile, 0, (MPI_Aint)file_tile * tiles_in_stride, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(run->file, (MPI_Offset)file_tile * run->rank, MPI_BYTE, spaced, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    MPI_Type_free(&spaced);
}

static void prepare(const struct Pattern* pattern, struct Run* run) {
    run->step = 0;
    run->out = zeroed(buffer_bytes(pattern, run));
    run->in = zeroed(buffer_bytes(pattern, run));
    if (pattern->needs & column_type) {
        MPI_Type_vector(run->bytes / column_stride, 1, column_stride / sizeof(double), MPI_DOUBLE, &run->column);
        MPI_Type_commit(&run->column);
    }
    if (pattern->needs & allocated_window) {
        void* memory = NULL;
        MPI_Win_allocate(run->bytes + page, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &run->window);
        memset(memory, 0, run->bytes + page);
    }
    if (pattern->needs & created_window) {
        MPI_Win_create(run->in, run->bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &run->window);
    }
    if (pattern->needs & (allocated_window | created_window)) MPI_Win_lock_all(0, run->window);
    if (pattern->needs & open_file) open_tiled_file(pattern, run);
}

static void clean_up(const struct Pattern* pattern, struct Run* run) {
    if (pattern->needs & column_type) MPI_Type_free(&run->column);
    if (pattern->needs & (allocated_window | created_window)) {
        MPI_Win_unlock_all(run->window);
        MPI_Win_free(&run->window);
    }
    if (pattern->needs & open_file) MPI_File_close(&run->file);
    free(run->out);
    free(run->in);
}

struct Batch {
    /* The slowest rank's time. */
    double seconds;
    long operations;
};

static struct Batch time_batch(const struct Pattern* pattern, struct Run* run, long steps) {
    struct Batch batch = {0, 0};
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (long step = 0; step < steps; ++step) {
        ++run->step;
        batch.operations += pattern->step(run);
    }
    const double seconds = MPI_Wtime() - start;
    MPI_Allreduce(&seconds, &batch.seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return batch;
}

static long steps_that_last(const struct Pattern* pattern, struct Run* run, double seconds) {
    long steps = 1;
    // One slow batch may be a disturbance, so two batches in a row must be long enough.
    for (int long_enough = 0; long_enough < 2;) {
        long_enough = time_batch(pattern, run, steps).seconds >= seconds ? long_enough + 1 : 0;
        if (long_enough == 0) steps *= 2;
    }
    return steps;
}

static void take_turns(const struct Pattern* pattern, struct Run* run, double seconds, size_t max_bytes, int pipe) {
    // Zero while no size is prepared.
    long steps = 0;
    for (int size = 0; read(pipe, &size, sizeof size) == sizeof size;) {
        if (size > 0 && (pattern->needs & no_size)) size = 0;
        if (steps > 0 && size != run->bytes) {
            clean_up(pattern, run);
            steps = 0;
        }
        run->bytes = size;
        if (size < 0 || !suits(pattern, run) || buffer_bytes(pattern, run) > max_bytes) {
            // No rank may read another's size.
            MPI_Barrier(MPI_COMM_WORLD);
            if (run->rank == 0) puts("turn");
        } else {
            if (steps == 0) {
                prepare(pattern, run);
                steps = steps_that_last(pattern, run, seconds);
            }
            // The caches hold another job's data.
            time_batch(pattern, run, steps / 2);
            const struct Batch batch = time_batch(pattern, run, steps);
            const double microseconds = batch.seconds / (double)batch.operations * 1e6;
            if (run->rank == 0) printf("turn %d %.6g %.6g\n", size, microseconds, batch.seconds);
        }
        fflush(stdout);
    }
    if (steps > 0) clean_up(pattern, run);
}

int main(int argc, char** argv) {
    const struct Pattern* pattern = patterns;
    for (; pattern->name != NULL && (argc != 6 || strcmp(pattern->name, argv[1]) != 0); ++pattern) {
        if (argc == 1) puts(pattern->name);
    }
    if (pattern->name == NULL) {
        if (argc > 1) fputs("usage: sweep PATTERN touched|untouched MILLISECONDS ROOM PIPE\n", stderr);
        return argc > 1 ? 2 : 0;
    }

    const int level = pattern->needs & many_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0;
    MPI_Init_thread(&argc, &argv, level, &provided);
    if (provided < level) give_up("this MPI does not allow threads");
    struct Run run = {.touches = strcmp(argv[2], "touched") == 0};
    MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &run.ranks);

    const int pipe = open(argv[5], O_RDONLY);
    if (pipe < 0) give_up("cannot open the pipe of sizes");
    take_turns(pattern, &run, atof(argv[3]) / 1000, strtoull(argv[4], NULL, 10), pipe);
    MPI_Finalize();
    return 0;
}
