#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

// Reading the short texts by which processes tell each other where they are.
namespace weir {

/// Removes and returns what stands before the next separator, or else all that is left.
inline std::string_view take_field(std::string_view& rest, char separator) {
    const std::string_view field = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(rest.size(), field.size() + 1));
    return field;
}

/// Nothing, unless the whole text is a decimal number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view digits) {
    Number number{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc() || end != digits.end()) return std::nullopt;
    return number;
}

}  // namespace weir
