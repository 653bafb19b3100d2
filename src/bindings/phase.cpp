#include "bindings/phase.hpp"

#include "base/error.hpp"

namespace weir::bindings {

void refuse_outside_mpi() {
    if (phase == Phase::before_init) {
        throw Error(ErrorClass::other, "MPI is not initialised", "call MPI_Init or MPI_Init_thread first");
    }
    throw Error(ErrorClass::other, "MPI_Finalize has been called",
                "look for a destructor or an exit handler that uses MPI, and have it ask MPI_Finalized first");
}

}  // namespace weir::bindings
