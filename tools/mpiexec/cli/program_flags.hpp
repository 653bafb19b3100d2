#pragma once

#include <set>
#include <string>
#include <string_view>
#include <tuple>

#include "mpiexec/util/env_vars.hpp"

namespace weir::mpiexec {

/// The flags that set a program's directory, search path and environment. Flags that many programs share are kept once.
struct ProgramFlags {
    /// In `passed_variables`, either marker discards the names before the marker.
    static constexpr const char* every_variable = "*";
    static constexpr const char* no_variable = "-";
    /// In `variables`, stands for the value in mpiexec's own environment. No real value holds a zero byte.
    static constexpr std::string_view own_value{"\0", 1};

    /// Empty for the folder that mpiexec was started in.
    std::string directory;
    /// Where to look for the program before PATH: folders, each followed by a colon.
    std::string search_path;
    EnvVars variables;
    /// The names of mpiexec's variables that ranks get, each after a comma. Empty if no flag such as -envlist is given.
    std::string passed_variables;

    void add(const ProgramFlags& later) {
        if (!later.directory.empty()) directory = later.directory;
        search_path += later.search_path;
        for (const auto& [name, value] : later.variables) variables[name] = value;
        passed_variables += later.passed_variables;
    }

    [[nodiscard]] bool is_empty() const {
        return directory.empty() && search_path.empty() && variables.empty() && passed_variables.empty();
    }

    auto fields() { return std::tie(directory, search_path, variables, passed_variables); }
};

/// A ProgramFlags::passed_variables, parsed for look-ups.
class EnvFilter {
public:
    void add(std::string_view list) {
        for (const std::string_view name : split_at_any(list, ", ")) {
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

    /// Whether a variable passes. This filter extends `earlier`, and `job` decides if no flag has chosen in either.
    [[nodiscard]] bool allows(const std::string& name, const EnvFilter& earlier, const EnvFilter& job) const {
        // The ranks must agree on Weir's settings.
        if (name.starts_with("WEIR_")) return true;
        const EnvFilter& last = has_chosen_ ? *this : earlier.has_chosen_ ? earlier : job;
        if (last.is_every_) return !is_host_specific(name);
        return last.names_.contains(name) || (!drops_earlier_ && earlier.names_.contains(name));
    }

private:
    bool has_chosen_ = false;
    bool drops_earlier_ = false;
    bool is_every_ = true;
    std::set<std::string> names_;
};

}  // namespace weir::mpiexec
