#pragma once

#include <map>
#include <string>

#include "mpiexec/hosts/host_list.hpp"

namespace weir::mpiexec {

/// How the slots of a list of hosts are given to ranks.
struct SlotMapping {
    /// Each host once, with this many slots; or 0 for the slots as they are listed.
    int ranks_per_host = 0;
    /// One slot from each host in turn, for as long as it has any.
    bool round_robin = false;

    /// The first slots in that order: enough for `ranks`, or all if that is 0.
    [[nodiscard]] HostList apply(HostList hosts, int ranks = 0) const;
};

/// The hosts that lines of a -configfile name for all later programs. What a program costs depends on its ranks, and
/// not on the length of this list.
class CommonHosts {
public:
    explicit CommonHosts(SlotMapping mapping) : mapping_(mapping) {}

    void add(const HostList& hosts);
    /// The slots of a program that names `own` hosts besides, as SlotMapping::apply gives them.
    [[nodiscard]] HostList slots_for(const HostList& own, int ranks) const;

private:
    SlotMapping mapping_;
    /// Where the mapping treats a host's slots together, they are in one entry.
    HostList hosts_;
    /// The index of that entry, by the name in lower case.
    std::map<std::string, std::size_t> entries_;
};

}  // namespace weir::mpiexec
