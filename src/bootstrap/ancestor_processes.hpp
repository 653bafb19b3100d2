#pragma once

#include <optional>
#include <string>

/// A process that a rank starts inherits the rank's environment, and must not take its place in the job.
namespace weir::bootstrap {

/// What a rank leaves in the launcher's variables for its children to see. A child that is given an old copy of the
/// environment, as Python's os.environ is, misses the mark, and has to look at its ancestors.
inline constexpr const char* taken_mark = "taken";

/// Marks the variable if it is set. Unlike adding or removing one, that is safe while other threads read them.
void mark_taken(const char* name);

/// 0 if there is none, or /proc does not tell.
unsigned parent_of(unsigned process);

/// The whole of a file under /proc; empty if it cannot be read.
std::string read_proc_file(const std::string& path);
/// The number after `label` in such a file.
std::optional<unsigned> read_proc_number(const std::string& path, const char* label, int base);

}  // namespace weir::bootstrap
