#pragma once

// The values of info keys, as people type them: case and surrounding blanks do not matter.

#include <optional>
#include <string_view>
#include <vector>

namespace weir::comm {

[[nodiscard]] std::string_view trimmed(std::string_view value);
[[nodiscard]] bool equals_ignore_case(std::string_view value, std::string_view word);
/// Nothing, unless the whole value is a decimal number that fits.
[[nodiscard]] std::optional<int> parse_int(std::string_view value);
[[nodiscard]] std::vector<std::string_view> split_at(char separator, std::string_view value);

}  // namespace weir::comm
