#pragma once

#include <optional>

#include "base/core/error.hpp"

// Errors for resources that have run out. Each names the limit, its value and what holds the rest, and says what to
// raise. `bytes` is what was needed, or zero if that is not known.
namespace weir {

/// Nothing for an errno that tells of no limit.
std::optional<Error> resource_error(int error_number, Count bytes);

Error out_of_memory_error(Count bytes);
/// For an errno of shmget.
std::optional<Error> shmget_error(int error_number, Count bytes);

}  // namespace weir
