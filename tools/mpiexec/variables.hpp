#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weir::mpiexec {

/// Environment variables by name.
using Variables = std::map<std::string, std::string>;

Variables inherited_variables();

/// The entries of a list such as PATH.
std::vector<std::string_view> split_list(std::string_view list);

}  // namespace weir::mpiexec
