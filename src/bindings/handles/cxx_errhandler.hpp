#pragma once

namespace weir::bindings {

/// The handle of MPI::ERRORS_THROW_EXCEPTIONS. libmpi treats it as MPI_ERRORS_RETURN, and libmpicxx does the throwing.
inline constexpr int errors_throw_exceptions = 0x54000002;

}  // namespace weir::bindings
