#include "base/core/text_fields.hpp"

namespace weir {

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

}  // namespace weir
