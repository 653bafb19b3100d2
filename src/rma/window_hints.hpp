#pragma once

#include "base/core/count.hpp"
#include "comm/info/info.hpp"

namespace weir::rma {

/// The value of mpi_minimum_memory_alignment, but at least a cache line. `info` may be null.
[[nodiscard]] Count alignment_in(const comm::Info* info);

/// The info hints of a window. Unknown keys, and values that the standard does not define, are ignored. Weir always
/// gives the strongest guarantees, so only the hints about memory layout have any effect.
class WindowHints {
public:
    /// Changes the hints that `info` sets. `info` may be null.
    void update(const comm::Info* info);
    [[nodiscard]] Ref<comm::Info> to_info() const;

    bool noncontiguous = false;
    /// Zero if Weir did not allocate the memory.
    Count alignment = 0;

private:
    /// The hints that the program has set.
    comm::Info values_;
};

inline constexpr std::string_view noncontiguous_key = "alloc_shared_noncontig";

}  // namespace weir::rma
