#pragma once

namespace weir {

/// The mode of Weir's System V segments. The group's execute bit grants nothing: it only marks a segment as Weir's.
inline constexpr int segment_mode = 0610;

/// Removes the segments whose creators were killed between creating them and marking them for removal.
void remove_orphaned_segments() noexcept;

}  // namespace weir
