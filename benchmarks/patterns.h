#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

/* One pattern at one size, on one rank. */
struct Run {
    int rank;
    int ranks;
    int bytes;
    /* Whether each step writes a byte of every cache line that it sends, and reads one of each that it gets. */
    bool touches;
    /* Counts the steps. Each step sends the low bits of this count. */
    long step;
    unsigned char* out;
    unsigned char* in;
    MPI_Datatype column;
    MPI_Win window;
    MPI_File file;
};

enum Need {
    /* A block for each rank in each buffer. */
    block_per_rank = 1,
    /* A block for each message of a window. */
    block_per_message = 2,
    whole_doubles = 4,
    no_size = 8,
    column_type = 16,
    allocated_window = 32,
    created_window = 64,
    open_file = 128,
    many_threads = 256,
    /* The ranks' tiles alternate in an open file, and have 1 KiB unless another flag says otherwise. */
    tiles_of_8 = 512,
    tiles_of_128 = 1024,
    /* After each round of tiles comes one that nobody writes. */
    unwritten_tiles = 2048,
    /* Of 32 rounds of tiles, only the first is written. */
    sparse_tiles = 4096,
};

struct Pattern {
    const char* name;
    /* Returns the number of operations that ran. */
    int (*step)(const struct Run* run);
    unsigned needs;
};

enum { column_stride = 64 };

/* An entry with no name ends the list. */
extern const struct Pattern patterns[];

int messages_in_window(int bytes);
_Noreturn void give_up(const char* why);
