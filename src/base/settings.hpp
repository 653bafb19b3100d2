#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/count.hpp"

namespace weir {

/// What the user chose through the environment.
struct Settings {
    Count memory = 0;
    bool memory_strict = false;
    /// Unset: as many as the affinity masks and the cgroup allow.
    std::optional<int> cores;

    /// Throws for a value that makes no sense, and names the valid ones.
    static Settings from_environment();
};

/// The one declaration of a setting. The table in docs/settings.md is held to these.
struct Setting {
    const char* name;
    std::string_view default_value;
    std::string_view valid_values;
    std::string_view meaning;
    /// `value` is trimmed and in lower case. False if it is not valid.
    bool (*apply)(Settings& settings, std::string_view value);
};

std::span<const Setting> all_settings();

}  // namespace weir
