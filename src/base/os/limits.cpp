#include "base/os/limits.hpp"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <limits>
#include <memory>

#include "base/core/error.hpp"
#include "base/core/function_ref.hpp"

namespace weir::limits {
namespace {

std::optional<Count> number_in_file(const std::string& path) { return leading_number(read_kernel_file(path)); }

/// The least limit that `read` finds in the folders of this process's cgroup and of its ancestors.
/// `controller` is the controller's name under cgroups v1, and empty for v2.
std::optional<Count> min_cgroup_limit(std::string_view controller,
                                      FunctionRef<std::optional<Count>(const std::string&)> read) {
    const std::string groups = read_kernel_file("/proc/self/cgroup");
    const std::string marker = text(":{}:", controller);
    const std::size_t found = groups.find(marker);
    if (found == std::string::npos) return std::nullopt;
    const std::size_t start = found + marker.size();
    std::string path = groups.substr(start, groups.find('\n', start) - start);
    std::optional<Count> least;
    while (true) {
        const std::optional<Count> limit = read(text("/sys/fs/cgroup/{}{}/", controller, path));
        if (limit && (!least || *limit < *least)) least = limit;
        if (path.size() <= 1) return least;
        path.resize(path.rfind('/'));
    }
}

std::optional<Count> cores_in_quota(std::optional<Count> quota, std::optional<Count> period) {
    if (!quota || period.value_or(0) == 0) return std::nullopt;
    return round_up(*quota, *period) / *period;
}

std::optional<Count> soft_limit(int resource) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) fail_system("getrlimit");
    if (limit.rlim_cur > static_cast<rlim_t>(std::numeric_limits<Count>::max())) return std::nullopt;
    return static_cast<Count>(limit.rlim_cur);
}

/// The memory that a cgroup has left, with its file cache counted as free. `prefix` starts the keys of memory.stat.
std::optional<Count> headroom(const std::string& folder, const char* limit_file, const char* use_file,
                              const char* prefix) {
    const std::optional<Count> limit = number_in_file(folder + limit_file);
    if (!limit) return std::nullopt;
    const std::string statistics = read_kernel_file(folder + "memory.stat");
    const Count cache = number_after(statistics, text("\n{}inactive_file ", prefix)).value_or(0) +
                        number_after(statistics, text("\n{}active_file ", prefix)).value_or(0);
    return *limit - std::max<Count>(0, number_in_file(folder + use_file).value_or(0) - cache);
}

}  // namespace

std::string read_kernel_file(const std::string& path, std::size_t max_bytes) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
    std::string contents;
    std::array<char, 8 * kib> chunk;
    while (file && contents.size() < max_bytes) {
        const std::size_t count =
            std::fread(chunk.data(), 1, std::min(chunk.size(), max_bytes - contents.size()), file.get());
        contents.append(chunk.data(), count);
        if (count < chunk.size()) break;
    }
    return contents;
}

std::optional<Count> leading_number(std::string_view line, int base) {
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    Count number = 0;
    if (std::from_chars(line.begin(), line.end(), number, base).ec != std::errc() || number < 0) return std::nullopt;
    return number;
}

std::optional<Count> address_space() { return soft_limit(RLIMIT_AS); }
std::optional<Count> data_segment() { return soft_limit(RLIMIT_DATA); }

Count host_memory() {
    struct sysinfo host {};
    if (sysinfo(&host) != 0) fail_system("sysinfo");
    const auto installed = static_cast<Count>(host.totalram * host.mem_unit);
    const auto v2 =
        min_cgroup_limit("", [](const std::string& folder) { return number_in_file(folder + "memory.max"); });
    const auto v1 = min_cgroup_limit(
        "memory", [](const std::string& folder) { return number_in_file(folder + "memory.limit_in_bytes"); });
    return std::min({installed, v2.value_or(installed), v1.value_or(installed)});
}

Count available_memory() {
    const Count most = host_memory();
    const std::string host = read_kernel_file("/proc/meminfo");
    const Count free =
        number_after(host, "MemAvailable:").value_or(most / kib) + number_after(host, "SwapFree:").value_or(0);
    const auto v2 = min_cgroup_limit(
        "", [](const std::string& folder) { return headroom(folder, "memory.max", "memory.current", ""); });
    const auto v1 = min_cgroup_limit("memory", [](const std::string& folder) {
        return headroom(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
    });
    return std::min({most, free * kib, v2.value_or(most), v1.value_or(most)});
}

std::optional<int> core_quota() {
    const auto v2 = min_cgroup_limit("", [](const std::string& folder) {
        const std::string line = read_kernel_file(folder + "cpu.max");
        return cores_in_quota(leading_number(line), number_after(line, " "));
    });
    if (v2) return v2;
    const auto read_v1 = [](const std::string& folder) {
        return cores_in_quota(number_in_file(folder + "cpu.cfs_quota_us"),
                              number_in_file(folder + "cpu.cfs_period_us"));
    };
    const auto joined = min_cgroup_limit("cpu,cpuacct", read_v1);
    return joined ? joined : min_cgroup_limit("cpu", read_v1);
}

std::optional<Count> number_after(std::string_view lines, std::string_view key, int base) {
    const std::size_t at = lines.find(key);
    return at == std::string_view::npos ? std::nullopt : leading_number(lines.substr(at + key.size()), base);
}

std::optional<Count> process_status(std::string_view key) {
    // The whole file is read, since the list of groups precedes most keys and may be long.
    return number_after(read_kernel_file("/proc/self/status", SIZE_MAX), key);
}

}  // namespace weir::limits
