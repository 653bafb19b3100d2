#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/core/count.hpp"

namespace weir {

/// What the user chose through the environment.
struct Settings {
    enum class Network : std::uint8_t { automatic, tcp, ofi };
    struct Ports {
        int first = 0;
        int last = 0;
    };

    Count memory = 0;
    bool memory_strict = false;
    /// Unset: as many as the affinity masks and the cgroup allow.
    std::optional<int> cores;
    bool shared_memory = true;
    /// The most bytes of MPI_Alloc_mem that other ranks can map. Unset: no cap of the user's.
    std::optional<Count> shared_heap;
    bool async_progress = false;

    Network network = Network::automatic;
    /// An interface's name or a subnet. Empty: all interfaces.
    std::string interface;
    /// Zero: any free port.
    Ports ports;
    /// In seconds.
    int link_timeout = 0;
    bool shared_receive = true;
    int connect_at_start = 0;
    /// In seconds.
    int connect_timeout = 0;

    bool check = false;
    /// Whether a deadlocked job stays alive.
    bool hold_deadlock = false;
    /// In seconds. Zero: never.
    int standstill_warning = 0;
    /// A path. Empty: no report.
    std::string report;

    /// The value that each of all_settings() got, as text.
    std::vector<std::string> resolved_values;
    /// One line for each variable that was passed over: a misspelt name, or an alias whose value made no sense.
    std::vector<std::string> warnings;

    /// Throws for a value of Weir's own that makes no sense, and names the valid ones.
    static Settings from_environment();
};

using SettingValue = std::variant<bool, Count, std::string>;

/// The one declaration of a setting. The tables in docs/settings.md are held to these.
struct Setting {
    /// Another MPI's name for it, which counts where Weir's own is not set.
    struct Alias {
        const char* name = nullptr;
        /// Turns its value into Weir's. Null if the two are the same.
        std::string (*translate)(const std::string& value) = nullptr;
    };

    /// A value, and the variable that gave it: null for the default.
    struct Resolved {
        std::string value;
        const char* source = nullptr;
    };

    const char* name;
    std::string_view default_value;
    std::string_view valid_values;
    std::string_view meaning;
    /// `value` is trimmed and, unless `keeps_case`, in lower case. False if it is not valid.
    bool (*apply)(Settings& settings, std::string_view value);
    std::array<Alias, 3> aliases{};
    bool keeps_case = false;

    /// Applies what the environment says, and tells what that was.
    Resolved apply_environment(Settings& settings) const;
    /// Its type is that of the default.
    [[nodiscard]] SettingValue value(const Settings& settings) const;
};

/// A number of bytes as a setting takes it, such as "16M". Empty if it is none.
std::optional<Count> parse_size(std::string_view typed);

std::span<const Setting> all_settings();
/// A line for each variable that seems meant for Weir and is no setting, with the name that is nearest.
std::vector<std::string> unknown_setting_warnings();
/// Gives a setting a value that goes before the environment's. False if it is not valid.
bool override_setting(const Setting& setting, std::string_view typed);

}  // namespace weir
