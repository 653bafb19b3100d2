#pragma once

#include "bindings/arguments.hpp"

namespace weir::calls {

/// Gives the thread level that is provided.
int initialize(int required);
void finalize();
[[nodiscard]] int thread_level();
[[nodiscard]] bool is_main_thread();
[[noreturn]] void abort_with(int code);

[[noreturn]] void call_error_handler(int code);

[[nodiscard]] std::string host_name();
[[nodiscard]] double seconds_now();
[[nodiscard]] double clock_resolution();

}  // namespace weir::calls
