#pragma once

#include "io/file_access.hpp"

namespace weir::io {

/// Carries out an access with no help from other ranks. A read ends at the first byte that the file does not have.
AccessResult transfer_independent(FileState& state, const FileAccess& access);
/// The same for memory that holds the very bytes of the file, and with no regard for atomic mode.
AccessResult independent_bytes(FileState& state, const FileAccess& access);

}  // namespace weir::io
