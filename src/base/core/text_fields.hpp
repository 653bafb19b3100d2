#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Trimming, splitting, parsing and matching of short texts: settings, hints, addresses, and the lines of files.
namespace weir {

/// Removes and returns what stands before the next separator, or else all that is left.
inline std::string_view take_field(std::string_view& rest, char separator) {
    const std::string_view field = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(rest.size(), field.size() + 1));
    return field;
}

/// Empty fields are kept.
[[nodiscard]] std::vector<std::string_view> split_at(char separator, std::string_view value);
[[nodiscard]] std::string_view trimmed(std::string_view value, std::string_view blanks = " \t\r\n");
/// Changes ASCII letters only, whatever the program's locale is.
[[nodiscard]] std::string lower_case(std::string_view value);
/// Also ignores blanks around `value`.
[[nodiscard]] bool equals_ignore_case(std::string_view value, std::string_view word);

/// Nothing, unless the whole text is a number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view digits, int base = 10) {
    Number number{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
    if (error != std::errc() || end != digits.end()) return std::nullopt;
    return number;
}

/// The name that a user most likely meant, if any is close to `typed`: by edit distance, or as a prefix or suffix.
std::optional<std::string_view> nearest_name(std::string_view typed, std::span<const std::string_view> names);

}  // namespace weir
