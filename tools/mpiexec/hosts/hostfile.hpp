#pragma once

#include <string>
#include <string_view>

#include "mpiexec/cli/text_file.hpp"
#include "mpiexec/hosts/host_list.hpp"

/// Parses host lists in the forms of Hydra, MVAPICH and Open MPI. Malformed input throws a JobFailure.
namespace weir::mpiexec {

/// Parses a list such as "h1:4,h2".
HostList parse_hosts(std::string_view list);
HostList read_hostfile(const std::string& path, SizeQuota& quota);

bool is_host_name(std::string_view name);

}  // namespace weir::mpiexec
