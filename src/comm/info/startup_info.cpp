#include "comm/info/startup_info.hpp"

#include <algorithm>
#include <array>

#include "base/core/error.hpp"
#include "base/core/text_fields.hpp"
#include "base/settings.hpp"

namespace weir::comm {
namespace {

using Action = ErrorHandler::Action;

constexpr std::array<std::string_view, 5> memory_kinds{"mpi", "system", "mpi:alloc_mem", "mpi:win_allocate",
                                                       "mpi:win_allocate_shared"};
constexpr std::size_t default_kinds = 2;

}  // namespace

std::string value_of_setting(std::string_view name) {
    const Setting& setting = *std::ranges::find(all_settings(), name, &Setting::name);
    try {
        Settings unused;
        return setting.apply_environment(unused).value;
    } catch (const Error&) {
        return std::string(setting.default_value);
    }
}

StartupInfo& startup_info() {
    // Never destroyed, since programs call MPI from their exit handlers.
    static auto& requested = *new StartupInfo{parse_errhandler(value_of_setting("WEIR_INITIAL_ERRHANDLER")),
                                              supported_memory_kinds(value_of_setting("WEIR_MEMORY_ALLOC_KINDS"))};
    return requested;
}

std::string_view errhandler_name(Action action) {
    if (action == Action::return_code) return "mpi_errors_return";
    return action == Action::abort ? "mpi_errors_abort" : "mpi_errors_are_fatal";
}

Action parse_errhandler(std::string_view name) {
    for (const Action action : {Action::fatal, Action::abort, Action::return_code}) {
        if (equals_ignore_case(name, errhandler_name(action))) return action;
    }
    fail(ErrorClass::info_value, "mpi_initial_errhandler is \"{}\", and must be {}, {} or {}", name,
         errhandler_name(Action::fatal), errhandler_name(Action::abort), errhandler_name(Action::return_code));
}

std::string supported_memory_kinds(std::string_view requested) {
    const std::vector<std::string_view> words = split_at(',', requested);
    std::string kinds;
    for (std::size_t index = 0; index < memory_kinds.size(); ++index) {
        const auto names_kind = [&](std::string_view word) { return equals_ignore_case(word, memory_kinds[index]); };
        if (index >= default_kinds && std::none_of(words.begin(), words.end(), names_kind)) continue;
        kinds.append(index > 0 ? "," : "").append(memory_kinds[index]);
    }
    return kinds;
}

bool supports_all_memory_kinds(std::string_view list) {
    const std::vector<std::string_view> words = split_at(',', list);
    return std::all_of(words.begin(), words.end(), [](std::string_view word) {
        const auto is_named = [&](std::string_view kind) { return equals_ignore_case(word, kind); };
        return trimmed(word).empty() || std::any_of(memory_kinds.begin(), memory_kinds.end(), is_named);
    });
}

}  // namespace weir::comm
