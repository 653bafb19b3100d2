#pragma once

#include <string>
#include <string_view>

#include "mpiexec/cli/text_file.hpp"
#include "mpiexec/hosts/host_list.hpp"

/// Lists of hosts as users and schedulers write them. The readers throw a JobFailure for what they cannot understand.
namespace weir::mpiexec {

/// As in "h1:4,h2".
HostList parse_hosts(std::string_view list);
HostList read_hostfile(const std::string& path, SizeQuota& quota);

bool is_host_name(std::string_view name);

}  // namespace weir::mpiexec
