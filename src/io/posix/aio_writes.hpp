#pragma once

#include <cstddef>
#include <span>

#include "io/posix/run_writer.hpp"

namespace weir::io {

/// Writes runs that ascend, with many under way at once, which hides the round trips to a server. `data` has their
/// bytes one after the other. It gives how many of the first runs are written whole; later ones may be written too.
std::size_t write_with_aio(PosixFile& file, std::span<const Run> runs, const std::byte* data);

}  // namespace weir::io
