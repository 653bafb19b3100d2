#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace fuzz {

/// A parser. Whatever the input, it must neither crash nor hang.
struct Target {
    std::string_view name;
    /// False if the parser rejected the input through its normal error path.
    bool (*accepts)(std::string_view input);
    /// Inputs that the parser must accept. Mutations start from them.
    std::vector<std::string> samples;
};

std::vector<Target> launcher_targets();
std::vector<Target> network_targets();

inline std::vector<Target> all_targets() {
    std::vector<Target> all = launcher_targets();
    for (Target& target : network_targets()) all.push_back(std::move(target));
    return all;
}

inline void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "this does not hold: %s\n", what);
    std::abort();
}

template <class... Plain>
std::string bytes_of(const Plain&... plain) {
    return (std::string(reinterpret_cast<const char*>(&plain), sizeof plain) + ...);
}

/// Takes a value from the start of the input, with zeroes for what is missing.
template <class Plain>
Plain take(std::string_view& input) {
    Plain plain{};
    input.remove_prefix(input.copy(reinterpret_cast<char*>(&plain), sizeof plain));
    return plain;
}

}  // namespace fuzz
