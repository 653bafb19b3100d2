#pragma once

namespace weir {

/// The mode of Weir's System V segments. The last bit that is set grants nothing, and tells them from a program's.
inline constexpr int segment_mode = 0610;

/// Removes the segments whose makers were killed between making them and marking them for removal.
void remove_orphaned_segments() noexcept;

}  // namespace weir
