#pragma once

// What was requested of this process at startup, by settings or by the info of the parents' MPI_Comm_spawn.

#include <string>
#include <string_view>

#include "comm/session.hpp"

namespace weir::comm {

struct StartupInfo {
    /// The initial error handler of the predefined communicators.
    ErrorHandler::Action error_action = ErrorHandler::Action::fatal;
    /// The default memory kinds, and the requested kinds that Weir supports.
    std::string memory_kinds;
};

/// Reads one setting from the environment. An invalid value counts as the default here, and makes MPI_Init fail.
[[nodiscard]] std::string value_of_setting(std::string_view name);

/// May be called before the runtime is up.
[[nodiscard]] StartupInfo& startup_info();

/// Both use the spelling of the key mpi_initial_errhandler.
[[nodiscard]] std::string_view errhandler_name(ErrorHandler::Action action);
[[nodiscard]] ErrorHandler::Action parse_errhandler(std::string_view name);

inline constexpr std::string_view memory_kinds_key = "mpi_memory_alloc_kinds";

/// The kinds of `session`, or if that is null, the kinds that the process was started with.
[[nodiscard]] inline const std::string& memory_kinds_of(const Session* session) {
    return session != nullptr ? session->memory_kinds : startup_info().memory_kinds;
}
/// The default kinds, and the kinds in `requested` that Weir supports.
[[nodiscard]] std::string supported_memory_kinds(std::string_view requested);
[[nodiscard]] bool supports_all_memory_kinds(std::string_view list);

}  // namespace weir::comm
