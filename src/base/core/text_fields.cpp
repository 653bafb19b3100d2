#include "base/core/text_fields.hpp"

#include <numeric>

namespace weir {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column < row.size(); ++column) {
            const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
            diagonal = row[column];
            row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view value, std::string_view blanks) {
    value.remove_prefix(std::min(value.find_first_not_of(blanks), value.size()));
    return value.substr(0, value.find_last_not_of(blanks) + 1);
}

std::string lower_case(std::string_view value) {
    std::string lower(value);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return lower;
}

bool equals_ignore_case(std::string_view value, std::string_view word) {
    return lower_case(trimmed(value)) == lower_case(word);
}

std::vector<std::string_view> split_at(char separator, std::string_view value) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; (end = value.find(separator)) != std::string_view::npos; value.remove_prefix(end + 1)) {
        parts.push_back(value.substr(0, end));
    }
    parts.push_back(value);
    return parts;
}

std::optional<std::string_view> nearest_name(std::string_view typed, std::span<const std::string_view> names) {
    constexpr std::size_t shortest_part = 3;
    std::optional<std::string_view> nearest;
    std::size_t least_distance = typed.size() / 2 + 1;
    for (const std::string_view name : names) {
        const std::size_t distance = edit_distance(typed, name);
        if (distance < least_distance) nearest = name;
        least_distance = std::min(least_distance, distance);
    }
    if (least_distance <= 2 && nearest) return nearest;
    // Users also shorten a name, or add a word to it.
    for (const std::string_view name : names) {
        const bool overlaps = name.starts_with(typed) || name.ends_with(typed) || typed.starts_with(name);
        if (overlaps && std::min(name.size(), typed.size()) >= shortest_part) return name;
    }
    return nearest;
}

}  // namespace weir
