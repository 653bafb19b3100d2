#pragma once

#include "io/file_access.hpp"

namespace weir::io {

/// Performs an independent read or write. A read ends at the first byte that the file does not have.
AccessResult transfer_independent(FileState& state, const FileAccess& access);
/// Like `transfer_independent`, but with no datarep conversion and no lock for atomic mode.
AccessResult independent_unconverted(FileState& state, const FileAccess& access);

}  // namespace weir::io
