#include "mpiexec/cli/program_flags.hpp"

namespace weir::mpiexec {

void ProgramFlags::add(const ProgramFlags& later) {
    if (!later.directory.empty()) directory = later.directory;
    search_path += later.search_path;
    for (const auto& [name, value] : later.variables) variables[name] = value;
    passed_variables += later.passed_variables;
}

void EnvFilter::add(std::string_view list) {
    for (const std::string_view name : split_list(list, ", ")) {
        has_chosen_ = true;
        is_every_ = name == ProgramFlags::every_variable;
        if (is_every_ || name == ProgramFlags::no_variable) {
            drops_earlier_ = true;
            names_.clear();
        } else {
            names_.emplace(name);
        }
    }
}

bool EnvFilter::allows(const std::string& name, const EnvFilter& earlier, const EnvFilter& job) const {
    // The ranks must agree on Weir's settings.
    if (name.starts_with("WEIR_")) return true;
    const EnvFilter& last = has_chosen_ ? *this : earlier.has_chosen_ ? earlier : job;
    if (last.is_every_) return !is_host_specific(name);
    return last.names_.contains(name) || (!drops_earlier_ && earlier.names_.contains(name));
}

}  // namespace weir::mpiexec
