// What MPICH's ABI exports besides MPI's functions.

#include "bindings/export.hpp"
#include "mpi_types.h"

namespace {

// Sentinels: only the addresses of these variables matter.
int unweighted;
int weights_empty;
int all_handles;
MPI_Fint ignored_statuses[2][MPI_F_STATUS_SIZE];

}  // namespace

extern "C" {

// The special variables of the mpi_f08 module.
WEIR_EXPORT MPI_Fint MPIR_F08_MPI_BOTTOM;
WEIR_EXPORT MPI_Fint MPIR_F08_MPI_IN_PLACE;
WEIR_EXPORT MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ;
WEIR_EXPORT MPI_F08_status MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

int* const MPI_UNWEIGHTED = &unweighted;
int* const MPI_WEIGHTS_EMPTY = &weights_empty;
MPIR_T_pvar_handle_s* const MPI_T_PVAR_ALL_HANDLES = reinterpret_cast<MPI_T_pvar_handle>(&all_handles);
MPI_F08_status* MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
// The Fortran library points these two at its common blocks when it is loaded.
MPI_Fint* MPI_F_STATUS_IGNORE = ignored_statuses[0];
MPI_Fint* MPI_F_STATUSES_IGNORE = ignored_statuses[1];

int MPIR_Dup_fn(MPI_Comm /*comm*/, int /*keyval*/, void* /*extra_state*/, void* in, void* out, int* flag) {
    *static_cast<void**>(out) = in;
    *flag = 1;
    return MPI_SUCCESS;
}
}
