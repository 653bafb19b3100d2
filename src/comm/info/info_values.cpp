#include "comm/info/info_values.hpp"

#include <strings.h>

#include <charconv>

namespace weir::comm {

std::string_view trimmed(std::string_view value) {
    constexpr const char* blanks = " \t\r\n";
    const std::size_t first = value.find_first_not_of(blanks);
    return first == std::string_view::npos ? "" : value.substr(first, value.find_last_not_of(blanks) + 1 - first);
}

bool equals_ignore_case(std::string_view value, std::string_view word) {
    value = trimmed(value);
    return value.size() == word.size() && strncasecmp(value.data(), word.data(), word.size()) == 0;
}

std::optional<int> parse_int(std::string_view value) {
    value = trimmed(value);
    int number = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
    return error == std::errc() && end == value.end() ? std::optional(number) : std::nullopt;
}

std::vector<std::string_view> split_at(char separator, std::string_view value) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; (end = value.find(separator)) != std::string_view::npos; value.remove_prefix(end + 1)) {
        parts.push_back(value.substr(0, end));
    }
    parts.push_back(value);
    return parts;
}

}  // namespace weir::comm
