#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "introspection/rank_lines.hpp"

/// Small tools for text.
namespace weir::mpiexec {

using StringList = std::vector<std::string>;

constexpr std::string_view blank_chars = " \t";

/// The pieces between any of `separators`. An empty piece counts, unless it is the last.
std::vector<std::string_view> split_list(std::string_view list, std::string_view separators = ":");
std::string_view trim_blanks(std::string_view words);
std::string to_lower(std::string_view words);
/// The start of a text that may be anything, in quotes and fit for a terminal.
std::string excerpt(std::string_view words);

using introspection::ranks_text;

/// What execve takes. It points into `words`.
std::vector<char*> to_argv(const StringList& words);

}  // namespace weir::mpiexec
