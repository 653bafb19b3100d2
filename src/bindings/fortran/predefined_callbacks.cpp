// MPI_COMM_DUP_FN and its kin, which in Fortran are procedures that a program may also call.

#include "bindings/fortran/arguments.hpp"

// mpi.h has macros for C's functions under these names.
#undef MPI_DUP_FN
#undef MPI_NULL_COPY_FN
#undef MPI_NULL_DELETE_FN
#undef MPI_COMM_DUP_FN
#undef MPI_COMM_NULL_COPY_FN
#undef MPI_COMM_NULL_DELETE_FN
#undef MPI_TYPE_DUP_FN
#undef MPI_TYPE_NULL_COPY_FN
#undef MPI_TYPE_NULL_DELETE_FN
#undef MPI_WIN_DUP_FN
#undef MPI_WIN_NULL_COPY_FN
#undef MPI_WIN_NULL_DELETE_FN

// NOLINTBEGIN(bugprone-macro-parentheses): Value is a type.
#define WEIR_ATTRIBUTE_CALLBACKS(lower, upper, Value)                                                                 \
    WEIR_EXPORT void lower##_dup_fn_(void*, void*, void*, const Value* in, Value* out, MPI_Fint* flag,                \
                                     MPI_Fint* ierror) {                                                              \
        *out = *in;                                                                                                   \
        *flag = 1;                                                                                                    \
        *ierror = MPI_SUCCESS;                                                                                        \
    }                                                                                                                 \
    WEIR_EXPORT void lower##_null_copy_fn_(void*, void*, void*, void*, void*, MPI_Fint* flag, MPI_Fint* ierror) {     \
        *flag = 0;                                                                                                    \
        *ierror = MPI_SUCCESS;                                                                                        \
    }                                                                                                                 \
    WEIR_EXPORT void lower##_null_delete_fn_(void*, void*, void*, void*, MPI_Fint* ierror) { *ierror = MPI_SUCCESS; } \
    WEIR_OTHER_MANGLINGS(lower##_dup_fn, upper##_DUP_FN);                                                             \
    WEIR_OTHER_MANGLINGS(lower##_null_copy_fn, upper##_NULL_COPY_FN);                                                 \
    WEIR_OTHER_MANGLINGS(lower##_null_delete_fn, upper##_NULL_DELETE_FN)
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

WEIR_ATTRIBUTE_CALLBACKS(mpi, MPI, MPI_Fint);
WEIR_ATTRIBUTE_CALLBACKS(mpi_comm, MPI_COMM, MPI_Aint);
WEIR_ATTRIBUTE_CALLBACKS(mpi_type, MPI_TYPE, MPI_Aint);
WEIR_ATTRIBUTE_CALLBACKS(mpi_win, MPI_WIN, MPI_Aint);
}
