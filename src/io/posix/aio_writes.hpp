#pragma once

#include <cstddef>
#include <span>

#include "io/posix/run_writer.hpp"

namespace weir::io {

/// Writes ascending runs with Linux AIO, many in flight at once, to hide the round trips to a server. `data` has the
/// runs' bytes back to back. Returns how many leading runs are fully written; later runs may be written too.
std::size_t write_with_aio(PosixFile& file, std::span<const Run> runs, const std::byte* data);

}  // namespace weir::io
