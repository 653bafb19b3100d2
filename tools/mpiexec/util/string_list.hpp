#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/text.hpp"
#include "introspection/rank_lines.hpp"

/// Lists of strings, and the text functions that only mpiexec needs.
namespace weir::mpiexec {

using StringList = std::vector<std::string>;

constexpr std::string_view blank_chars = " \t";

/// The pieces between any of `separators`. Unlike `split_at`, drops an empty last piece.
inline std::vector<std::string_view> split_at_any(std::string_view list, std::string_view separators) {
    std::vector<std::string_view> entries;
    while (!list.empty()) {
        entries.push_back(list.substr(0, list.find_first_of(separators)));
        list.remove_prefix(std::min(entries.back().size() + 1, list.size()));
    }
    return entries;
}

/// The start of an untrusted text, quoted and safe to print on a terminal.
inline std::string excerpt(std::string_view words) {
    constexpr std::size_t longest = 60;
    std::string shown;
    for (const unsigned char ch : words.substr(0, longest)) {
        shown += std::isprint(ch) != 0 ? std::string(1, static_cast<char>(ch)) : text("\\x{:02x}", ch);
    }
    return text("\"{}{}\"", shown, words.size() > longest ? "..." : "");
}

using introspection::ranks_text;

/// A null-terminated array for execve, which points into `words`.
inline std::vector<char*> to_argv(const StringList& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

}  // namespace weir::mpiexec
