// Heat flows out of a square plate whose edges are held at zero: du/dt = d2u/dx2 + d2u/dy2.
// Each rank owns one block of the grid, and swaps its edges with its neighbours before every step.
//
//     mpicc heat.c -o heat -lm
//     mpiexec -n 4 ./heat

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 128, STEPS = 1000, STEPS_PER_REPORT = 250 };

static const double pi = 3.14159265358979323846;
// The time step over the squared spacing. The scheme is stable up to 0.25.
static const double diffusion_number = 0.2;

// One rank's part of the plate. Its arrays have a halo of one point all round.
typedef struct {
    MPI_Comm plate;
    int rows, columns;
    int first_row, first_column;
    int north, south, west, east;  // MPI_PROC_NULL at the plate's edge, where the halo stays zero
    MPI_Datatype row, column;
    double spacing;
    double *now, *next;
} Block;

static double* at(const Block* block, double* values, int row, int column) {
    return &values[row * (block->columns + 2) + column];
}

static double exact(const Block* block, int row, int column, double time) {
    const double y = (block->first_row + row) * block->spacing;
    const double x = (block->first_column + column) * block->spacing;
    return exp(-2 * pi * pi * time) * sin(pi * x) * sin(pi * y);
}

static Block make_block(const int blocks[2], int points) {
    Block block = {.spacing = 1.0 / (points + 1)};
    const int periodic[2] = {0, 0};
    MPI_Cart_create(MPI_COMM_WORLD, 2, blocks, periodic, 1, &block.plate);
    MPI_Cart_shift(block.plate, 0, 1, &block.north, &block.south);
    MPI_Cart_shift(block.plate, 1, 1, &block.west, &block.east);

    int rank, coords[2];
    MPI_Comm_rank(block.plate, &rank);
    MPI_Cart_coords(block.plate, rank, 2, coords);
    block.first_row = points * coords[0] / blocks[0];
    block.first_column = points * coords[1] / blocks[1];
    block.rows = points * (coords[0] + 1) / blocks[0] - block.first_row;
    block.columns = points * (coords[1] + 1) / blocks[1] - block.first_column;

    MPI_Type_contiguous(block.columns, MPI_DOUBLE, &block.row);
    MPI_Type_vector(block.rows, 1, block.columns + 2, MPI_DOUBLE, &block.column);
    MPI_Type_commit(&block.row);
    MPI_Type_commit(&block.column);

    const size_t values = (size_t)(block.rows + 2) * (block.columns + 2);
    block.now = calloc(values, sizeof(double));
    block.next = calloc(values, sizeof(double));
    if (block.now == NULL || block.next == NULL) {
        perror("heat");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    for (int i = 1; i <= block.rows; i++)
        for (int j = 1; j <= block.columns; j++) *at(&block, block.now, i, j) = exact(&block, i, j, 0);
    return block;
}

static void free_block(Block* block) {
    free(block->now);
    free(block->next);
    MPI_Type_free(&block->row);
    MPI_Type_free(&block->column);
    MPI_Comm_free(&block->plate);
}

// Sends an edge one way, and fills the halo on the opposite side.
static void shift(const Block* block, MPI_Datatype line, const double* edge, int to, double* halo, int from) {
    MPI_Sendrecv(edge, 1, line, to, 0, halo, 1, line, from, 0, block->plate, MPI_STATUS_IGNORE);
}

static void exchange_halos(const Block* b) {
    double* u = b->now;
    shift(b, b->row, at(b, u, 1, 1), b->north, at(b, u, b->rows + 1, 1), b->south);
    shift(b, b->row, at(b, u, b->rows, 1), b->south, at(b, u, 0, 1), b->north);
    shift(b, b->column, at(b, u, 1, 1), b->west, at(b, u, 1, b->columns + 1), b->east);
    shift(b, b->column, at(b, u, 1, b->columns), b->east, at(b, u, 1, 0), b->west);
}

static void advance(Block* b) {
    double* u = b->now;
    for (int i = 1; i <= b->rows; i++) {
        for (int j = 1; j <= b->columns; j++) {
            const double here = *at(b, u, i, j);
            const double around = *at(b, u, i - 1, j) + *at(b, u, i + 1, j) + *at(b, u, i, j - 1) + *at(b, u, i, j + 1);
            *at(b, b->next, i, j) = here + diffusion_number * (around - 4 * here);
        }
    }
    b->now = b->next;
    b->next = u;
}

// Sums the heat in the whole plate, and finds the largest distance from the exact solution.
static void measure(const Block* block, double time, double* heat, double* error) {
    *heat = *error = 0;
    for (int i = 1; i <= block->rows; i++) {
        for (int j = 1; j <= block->columns; j++) {
            const double value = *at(block, block->now, i, j);
            *heat += value * block->spacing * block->spacing;
            *error = fmax(*error, fabs(value - exact(block, i, j, time)));
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, heat, 1, MPI_DOUBLE, MPI_SUM, block->plate);
    MPI_Allreduce(MPI_IN_PLACE, error, 1, MPI_DOUBLE, MPI_MAX, block->plate);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks, blocks[2] = {0, 0};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, blocks);
    const int points = blocks[0] > POINTS ? blocks[0] : POINTS;  // no block may be empty
    Block block = make_block(blocks, points);
    if (rank == 0) printf("Cooling a plate of %d x %d points on %d x %d ranks\n", points, points, blocks[0], blocks[1]);

    const double squared_spacing = block.spacing * block.spacing;
    double heat = 0, error = 0;
    for (int step = 1; step <= STEPS; step++) {
        exchange_halos(&block);
        advance(&block);
        if (step % STEPS_PER_REPORT != 0) continue;
        measure(&block, step * diffusion_number * squared_spacing, &heat, &error);
        if (rank == 0) printf("  step %4d: heat %.6f, error %.1e\n", step, heat, error);
    }

    // The scheme is of second order in space. A sum, unlike fmax, does not hide a NaN.
    const int agrees = error < squared_spacing && isfinite(heat);
    if (rank == 0) printf("The result %s the exact solution.\n", agrees ? "agrees with" : "DIFFERS from");
    free_block(&block);
    MPI_Finalize();
    return agrees ? EXIT_SUCCESS : EXIT_FAILURE;
}
