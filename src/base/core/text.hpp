#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/core/count.hpp"

namespace weir {

std::string vtext(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, without the cost of compiling fmt in every file.
template <class... Arguments>
std::string text(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    return vtext(pattern, fmt::make_format_args(arguments...));
}

/// Formats a size, as in "1.5 MiB".
std::string size_text(Count bytes);

/// Writes to standard error in one piece, so that the lines of different ranks do not mix.
void print_stderr(std::string_view lines) noexcept;

}  // namespace weir
