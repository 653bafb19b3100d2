#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/core/count.hpp"

// What the operating system allows this process, and how much of it is used. An empty answer means "no limit" or
// "unknown": Weir runs where /proc and /sys are hidden, too.
namespace weir::limits {

/// The soft limits that `ulimit -v` and `ulimit -d` set.
std::optional<Count> address_space();
std::optional<Count> data_segment();

/// The memory of the host, or of this process's cgroup if that is less.
Count host_memory();
/// The memory that can still be touched before the host or the cgroup runs out.
Count available_memory();

/// The cgroup's CPU quota, in whole cores, rounded up.
std::optional<int> core_quota();

/// The number after `key` in /proc/self/status, such as "Threads:" or "VmSize:" (in KiB).
std::optional<Count> process_status(std::string_view key);

/// The first `max_bytes` of a file, usually under /proc or /sys; empty if the file cannot be read.
std::string read_kernel_file(const std::string& path, std::size_t max_bytes = 8 * kib);
/// The number that starts a line, or follows `key`. Nothing for "max" and "-1", which in cgroups mean "no limit".
std::optional<Count> leading_number(std::string_view line, int base = 10);
std::optional<Count> number_after(std::string_view lines, std::string_view key, int base = 10);

}  // namespace weir::limits
