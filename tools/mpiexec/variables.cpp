#include "mpiexec/variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace weir::mpiexec {

Variables inherited_variables() {
    Variables variables;
    for (char** each = environ; *each != nullptr; ++each) {
        const char* equals = std::strchr(*each, '=');
        if (equals != nullptr) variables.emplace(std::string(*each, equals - *each), equals + 1);
    }
    return variables;
}

std::vector<std::string_view> split_list(std::string_view list) {
    std::vector<std::string_view> entries;
    while (!list.empty()) {
        entries.push_back(list.substr(0, list.find(':')));
        list.remove_prefix(std::min(entries.back().size() + 1, list.size()));
    }
    return entries;
}

}  // namespace weir::mpiexec
