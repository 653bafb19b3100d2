#pragma once

namespace weir::bindings {

/// The handle of MPI::ERRORS_THROW_EXCEPTIONS. To libmpi it is another MPI_ERRORS_RETURN; libmpicxx does the throwing.
inline constexpr int errors_throw_exceptions = 0x54000002;

}  // namespace weir::bindings
