#pragma once

#include <chrono>

namespace weir::mpiexec {

/// The whole life of a relay, which is to another host what the supervisor is to its own, but decides nothing. It talks
/// to its parent on its standard input and output. If the parent dies or falls silent, so does every process below it.
/// Returns its exit status.
int run_relay(std::chrono::seconds link_timeout);

}  // namespace weir::mpiexec
