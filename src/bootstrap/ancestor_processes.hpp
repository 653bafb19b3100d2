#pragma once

/// A process that a rank starts inherits the rank's environment, and must not take its place in the job.
namespace weir::bootstrap {

/// What a rank leaves in the launcher's variables for its children to see. A child that is given an old copy of the
/// environment, as Python's os.environ is, misses the mark, and has to look at its ancestors.
inline constexpr const char* taken_mark = "taken";

/// Marks the variable if it is set. Unlike adding or removing one, that is safe while other threads read them.
void mark_taken(const char* name);

/// 0 if there is none, or /proc does not tell.
unsigned parent_of(unsigned process);

}  // namespace weir::bootstrap
