#include "mpiexec/util/string_list.hpp"

#include <algorithm>
#include <cctype>

#include "base/core/text.hpp"

namespace weir::mpiexec {

std::vector<std::string_view> split_list(std::string_view list, std::string_view separators) {
    std::vector<std::string_view> entries;
    while (!list.empty()) {
        entries.push_back(list.substr(0, list.find_first_of(separators)));
        list.remove_prefix(std::min(entries.back().size() + 1, list.size()));
    }
    return entries;
}

std::string_view trim_blanks(std::string_view words) {
    words.remove_prefix(std::min(words.find_first_not_of(blank_chars), words.size()));
    return words.substr(0, words.find_last_not_of(blank_chars) + 1);
}

std::string to_lower(std::string_view words) {
    std::string lower;
    for (const unsigned char letter : words) lower += static_cast<char>(std::tolower(letter));
    return lower;
}

std::string excerpt(std::string_view words) {
    constexpr std::size_t longest = 60;
    std::string shown;
    for (const unsigned char letter : words.substr(0, longest)) {
        shown += std::isprint(letter) != 0 ? std::string(1, static_cast<char>(letter)) : text("\\x{:02x}", letter);
    }
    return text("\"{}{}\"", shown, words.size() > longest ? "..." : "");
}

std::vector<char*> to_argv(const StringList& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

}  // namespace weir::mpiexec
