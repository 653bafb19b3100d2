#include "mpiexec/hosts/slurm_pbs.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/core/text.hpp"
#include "base/core/text_fields.hpp"
#include "mpiexec/hosts/hostfile.hpp"

namespace weir::mpiexec {
namespace {

constexpr std::size_t max_hosts = 1 << 20;
constexpr std::size_t max_name_length = 64;

/// One of Slurm's variables, under the first of its names that is set.
class SlurmList {
public:
    SlurmList(const EnvVars& variables, const char* name, const char* other_name) {
        for (const char* each : {other_name, name}) {
            const auto found = variables.find(each);
            if (found != variables.end() && !found->second.empty()) std::tie(name_, value_) = *found;
        }
    }

    /// "a[08-10,15],b" is a08, a09, a10, a15 and b.
    [[nodiscard]] StringList names() const {
        StringList all;
        for (std::string_view rest = value_; !rest.empty(); rest.remove_prefix(rest.empty() ? 0 : 1)) {
            const StringList some = take_names(rest);
            all.insert(all.end(), some.begin(), some.end());
            require(all.size() <= max_hosts);
        }
        require(std::ranges::all_of(all, is_host_name));
        return all;
    }

    /// "4(x2),1" is 4, 4 and 1. Nodes beyond the list get 1.
    [[nodiscard]] std::vector<int> counts(std::size_t nodes) const {
        std::vector<int> all;
        for (std::string_view rest = value_; !rest.empty();) {
            const std::vector<std::string_view> parts = split_at_any(take_field(rest, ','), "(x)");
            require(parts.size() == 1 || parts.size() == 3);
            const std::size_t times = parts.size() == 3 ? number(parts[2]) : 1;
            all.insert(all.end(), std::min(times, nodes - all.size()), number(parts[0]));
        }
        all.resize(nodes, 1);
        return all;
    }

private:
    void require(bool condition) const {
        if (condition) return;
        throw JobFailure{exit_usage, text("cannot understand Slurm's {}={}", name_, excerpt(value_)),
                         "name the hosts with -hosts"};
    }

    [[nodiscard]] int number(std::string_view digits) const {
        const int found = parse_number<int>(digits).value_or(-1);
        require(found >= 0);
        return found;
    }

    /// Removes the text up to the next comma outside brackets, and expands the text into names.
    StringList take_names(std::string_view& rest) const {
        StringList names{""};
        while (!rest.empty() && rest[0] != ',') {
            const bool ranged = rest[0] == '[';
            const std::size_t end = std::min(rest.find_first_of(ranged ? "]" : "[,"), rest.size());
            require(!ranged || end < rest.size());
            const StringList endings =
                ranged ? expand_ranges(rest.substr(1, end - 1)) : StringList{std::string(rest, 0, end)};
            rest.remove_prefix(ranged ? end + 1 : end);
            require(!endings.empty() && names.size() * endings.size() <= max_hosts);
            require(names.back().size() + endings.back().size() <= max_name_length);
            for (const std::string& start : std::exchange(names, {})) {
                for (const std::string& ending : endings) names.push_back(start + ending);
            }
        }
        return names;
    }

    [[nodiscard]] StringList expand_ranges(std::string_view ranges) const {
        StringList numbers;
        while (!ranges.empty()) {
            const std::string_view range = take_field(ranges, ',');
            const std::string_view first = range.substr(0, range.find('-'));
            const Count last = number(range.substr(range.find('-') + 1));
            require(first.size() <= max_name_length && number(first) <= last &&
                    numbers.size() + last - number(first) < max_hosts);
            for (Count each = number(first); each <= last; ++each)
                numbers.push_back(text("{:0{}}", each, first.size()));
        }
        return numbers;
    }

    std::string name_;
    std::string value_;
};

}  // namespace

bool is_in_slurm_job() { return !own_env_var("SLURM_JOB_ID").empty() && !own_env_var("SLURM_CLUSTER_NAME").empty(); }

HostList slurm_hosts(const EnvVars& variables) {
    const StringList names = SlurmList(variables, "SLURM_JOB_NODELIST", "SLURM_NODELIST").names();
    if (names.empty()) return {};
    const std::vector<int> counts =
        SlurmList(variables, "SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE").counts(names.size());
    HostList hosts;
    for (std::size_t node = 0; node < names.size(); ++node) {
        if (counts[node] > 0) hosts.push_back({names[node], counts[node]});
    }
    return hosts;
}

HostList allocated_hosts() {
    if (HostList hosts = slurm_hosts(own_env()); !hosts.empty()) return hosts;
    const std::string node_file = own_env_var("PBS_NODEFILE");
    // Only the batch job's first host has the file, and a rank elsewhere may run mpiexec too.
    const bool inside_job = !own_env_var("PMI_RANK").empty();
    SizeQuota quota;
    return node_file.empty() || inside_job ? HostList() : read_hostfile(node_file, quota);
}

}  // namespace weir::mpiexec
