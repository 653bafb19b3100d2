/* Ends the job in the way that its argument names. */

#include <mpi.h>
#include <string.h>

int main(int argc, char** argv) {
    const char* way = argc > 1 ? argv[1] : "";
    double values[200] = {0};
    int rank = 0;

    if (strcmp(way, "early") == 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (strcmp(way, "truncate") == 0) {
        MPI_Comm solver;
        MPI_Comm_dup(MPI_COMM_WORLD, &solver);
        MPI_Comm_set_name(solver, "solver");
        if (rank == 0) MPI_Send(values, 200, MPI_DOUBLE, 1, 7, solver);
        if (rank == 1) MPI_Recv(values, 100, MPI_DOUBLE, 0, 7, solver, MPI_STATUS_IGNORE);
    }
    if (strcmp(way, "rank") == 0 && rank == 1) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
        MPI_Recv(values, 1, MPI_INT, 2, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (strcmp(way, "abort") == 0 && rank == 1) MPI_Abort(MPI_COMM_WORLD, 42);
    if (strcmp(way, "raise") == 0 && rank == 1) {
        int code = 0;
        MPI_Add_error_code(MPI_ERR_IO, &code);
        MPI_Add_error_string(code, "the mesh is missing");
        MPI_Comm_call_errhandler(MPI_COMM_SELF, code);
    }
    if (strcmp(way, "world_only") == 0) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        if (MPI_Type_size(MPI_DATATYPE_NULL, &rank) == MPI_SUCCESS) return 1;
    }
    if (strcmp(way, "self_chosen") == 0 && rank == 1) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
        MPI_Type_size(MPI_DATATYPE_NULL, &rank);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (strcmp(way, "late") == 0 && rank == 1) MPI_Barrier(MPI_COMM_WORLD);
    return 0;
}
