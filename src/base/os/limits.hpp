#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/core/count.hpp"

// What the operating system allows this process, and how much of it is used. An empty answer means "no limit" or
// "unknown": Weir runs where /proc and /sys are hidden, too.
namespace weir::limits {

/// ulimit -v and ulimit -d.
std::optional<Count> address_space();
std::optional<Count> data_segment();

/// The memory of the host, or of this process's cgroup if that is less.
Count host_memory();
/// What can still be touched before either runs out.
Count available_memory();

/// The cgroup's CPU quota, in whole cores, rounded up.
std::optional<int> core_quota();

/// The number after `key` in /proc/self/status, such as "Threads:" or "VmSize:" (in KiB).
std::optional<Count> process_status(std::string_view key);

/// The start of a file of the kernel's, or nothing.
std::string read_kernel_file(const std::string& path, std::size_t max_bytes = 8 * kib);
/// Nothing for "max" and "-1", which is how cgroups say that there is no limit.
std::optional<Count> leading_number(std::string_view line, int base = 10);
std::optional<Count> number_after(std::string_view lines, std::string_view key, int base = 10);

}  // namespace weir::limits
