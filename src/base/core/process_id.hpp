#pragma once

#include <compare>
#include <cstdint>

namespace weir {

/// Identifies a process in any communicator: by its job, and its rank in that job's MPI_COMM_WORLD.
struct ProcessId {
    std::uint32_t job = 0;
    std::int32_t rank = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the implied comparison with 0 for a pointer.
    auto operator<=>(const ProcessId&) const = default;
};

}  // namespace weir
