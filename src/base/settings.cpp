#include "base/settings.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <string>

#include "base/error.hpp"

namespace weir {
namespace {

std::string_view trimmed(std::string_view value) {
    constexpr std::string_view blanks = " \t\r\n";
    const std::size_t first = value.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return value.substr(first, value.find_last_not_of(blanks) - first + 1);
}

std::string lower_case(std::string_view value) {
    std::string lower(value);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return lower;
}

bool read_size(std::string_view value, Count& bytes) {
    double number = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), number, std::chars_format::fixed);
    if (error != std::errc()) return false;
    std::string_view unit = trimmed({end, value.end()});
    const std::size_t power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit[0]);
    if (power != std::string_view::npos) {
        number *= static_cast<double>(kib << (10 * power));
        unit.remove_prefix(unit.substr(1) == "ib" ? 2 : 1);
    }
    constexpr auto largest = static_cast<double>(gib * gib);
    if ((!unit.empty() && unit != "b") || !(number >= 0 && number <= largest)) return false;
    bytes = static_cast<Count>(number);
    return true;
}

bool read_switch(std::string_view value, bool& on) {
    on = value == "1" || value == "on" || value == "yes" || value == "true";
    return on || value == "0" || value == "off" || value == "no" || value == "false";
}

bool read_cores(std::string_view value, std::optional<int>& cores) {
    if (value == "auto") return true;
    int number = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
    cores = number;
    return error == std::errc() && end == value.end() && number > 0;
}

constexpr std::array declarations{
    Setting{"WEIR_MEMORY", "32M", "a number of bytes with an optional K, M, G or T, as in 64M",
            "The memory that messaging may take on each rank.",
            [](Settings& settings, std::string_view value) { return read_size(value, settings.memory); }},
    Setting{"WEIR_MEMORY_STRICT", "0", "0 or 1 (or off/on, no/yes, false/true)",
            "With 1, the budget never grows: a program that needs more ends with a report.",
            [](Settings& settings, std::string_view value) { return read_switch(value, settings.memory_strict); }},
    Setting{"WEIR_CORES", "auto", "auto, or a number from 1 up",
            "The cores that the ranks of this host share, which decides how they wait and which collective "
            "algorithms run. By default the affinity masks and the cgroup's quota tell. Rank 0's value counts.",
            [](Settings& settings, std::string_view value) { return read_cores(value, settings.cores); }},
};

}  // namespace

std::span<const Setting> all_settings() { return declarations; }

Settings Settings::from_environment() {
    Settings settings;
    for (const Setting& setting : declarations) {
        const char* typed = std::getenv(setting.name);
        const std::string_view value = trimmed(typed != nullptr ? typed : "");
        if (!setting.apply(settings, lower_case(value.empty() ? setting.default_value : value))) {
            throw Error(ErrorClass::other, text("{}={} is not valid", setting.name, value),
                        text("set {} to {}", setting.name, setting.valid_values));
        }
    }
    return settings;
}

}  // namespace weir
