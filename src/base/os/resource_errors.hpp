#pragma once

#include <optional>

#include "base/core/error.hpp"

// Errors for resources that have run out. Each names the limit, its value and what holds the resource, and says what to
// raise. `bytes` is what was needed, or zero if that is not known.
namespace weir {

/// Nothing if the errno does not mean that a limit was reached.
std::optional<Error> resource_error(int error_number, Count bytes);

Error out_of_memory_error(Count bytes);
/// As `resource_error`, for an errno of shmget, which has limits of its own.
std::optional<Error> shmget_error(int error_number, Count bytes);

}  // namespace weir
