#pragma once

// What whoever started this process has asked of it: a setting, or the info of the parents' MPI_Comm_spawn.

#include <string>
#include <string_view>

#include "comm/session.hpp"

namespace weir::comm {

struct StartupInfo {
    /// What the predefined communicators begin with.
    ErrorHandler::Action error_action = ErrorHandler::Action::fatal;
    /// The supported ones among those that were asked for.
    std::string memory_kinds;
};

/// A value that is not valid counts as the default here, and stops MPI_Init.
[[nodiscard]] std::string value_of_setting(std::string_view name);

/// It may be asked before the runtime is up.
[[nodiscard]] StartupInfo& startup_info();

/// As the key mpi_initial_errhandler has them.
[[nodiscard]] std::string_view errhandler_name(ErrorHandler::Action action);
[[nodiscard]] ErrorHandler::Action parse_errhandler(std::string_view name);

inline constexpr std::string_view memory_kinds_key = "mpi_memory_alloc_kinds";

/// The kinds of `session`, or if that is null, the kinds that the process was started with.
[[nodiscard]] inline const std::string& memory_kinds_of(const Session* session) {
    return session != nullptr ? session->memory_kinds : startup_info().memory_kinds;
}
/// The default kinds, and those of the list that Weir supports.
[[nodiscard]] std::string supported_memory_kinds(std::string_view requested);
[[nodiscard]] bool supports_all_memory_kinds(std::string_view list);

}  // namespace weir::comm
