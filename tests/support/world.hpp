#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

namespace test {

inline int rank_in(MPI_Comm comm = MPI_COMM_WORLD) {
    int rank = -1;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

inline int size_of(MPI_Comm comm = MPI_COMM_WORLD) {
    int size = -1;
    MPI_Comm_size(comm, &size);
    return size;
}

inline int class_of(int error_code) {
    int error_class = -1;
    MPI_Error_class(error_code, &error_class);
    return error_class;
}

/// For its lifetime, the predefined communicators, and communicators made from them, return their errors.
class ErrorsReturn {
public:
    ErrorsReturn() { set(MPI_ERRORS_RETURN); }
    ErrorsReturn(const ErrorsReturn&) = delete;
    ErrorsReturn& operator=(const ErrorsReturn&) = delete;
    ~ErrorsReturn() { set(MPI_ERRORS_ARE_FATAL); }

private:
    static void set(MPI_Errhandler handler) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    }
};

}  // namespace test
