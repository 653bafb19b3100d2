#pragma once

#include "base/core/count.hpp"
#include "comm/info/info.hpp"

namespace weir::rma {

/// The value of mpi_minimum_memory_alignment, but at least a cache line. `info` may be null.
[[nodiscard]] Count alignment_in(const comm::Info* info);

/// The hints that a window keeps. Others, and values that the standard does not define, are ignored. Weir gives the
/// strongest guarantees whatever they say, so only those about the layout of memory change anything.
class WindowHints {
public:
    /// Changes those that `info` sets. It may be null.
    void update(const comm::Info* info);
    [[nodiscard]] Ref<comm::Info> to_info() const;

    bool noncontiguous = false;
    /// Zero if Weir did not allocate the memory.
    Count alignment = 0;

private:
    /// Those that the program has set.
    comm::Info values_;
};

inline constexpr std::string_view noncontiguous_key = "alloc_shared_noncontig";

}  // namespace weir::rma
