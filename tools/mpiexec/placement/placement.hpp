#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "mpiexec/hosts/this_host.hpp"
#include "mpiexec/job/job_plan.hpp"

namespace weir::mpiexec {

/// Gives ranks their hosts, and hosts their numbers: 0 for this one, and the next free one at a host's first rank.
class Placer {
public:
    /// `hosts` serves every program that has none of its own. If it is empty, this host does.
    explicit Placer(HostList hosts);

    /// The host of each rank. On the common hosts, a job goes on where the one before left off.
    std::vector<int> place(const JobRequest& job);
    /// A host that could not be reached gets a new number if it is asked for again.
    void forget(int host);

    /// By number.
    [[nodiscard]] const StringList& names() const { return names_; }
    /// Whether these are all one host, and the common hosts hold no other.
    [[nodiscard]] bool is_only_common_host(std::span<const int> hosts) const;

private:
    /// The next slot to fill.
    struct Cursor {
        std::size_t entry = 0;
        int taken = 0;
    };

    void fill(const HostList& hosts, Cursor& cursor, int ranks, std::vector<int>& placed);
    int number_of(const std::string& name);

    HostList common_hosts_;
    Cursor common_cursor_;
    StringList names_{this_host_name()};
    /// By the name in lower case.
    std::map<std::string, int> numbers_;
};

/// In the form of PMI_process_mapping: blocks of first host, hosts and ranks on each, which repeat.
std::string mapping_text(std::span<const int> hosts);

/// The same placement, with the hosts numbered from 0 in the order of their first ranks.
std::vector<int> renumbered(std::vector<int> hosts);

}  // namespace weir::mpiexec
