#pragma once

#include <optional>

#include "base/error.hpp"

namespace weir::p2p {

/// What the launcher said of this process.
struct Job {
    int rank = 0;
    int size = 1;
    int application_number = 0;
    int universe_size = 1;
};

/// The first client joins the job and starts the engine. MPI_Init is one client.
const Job& acquire_runtime();
/// The last client waits until every rank has left and no message is under way, and stops the engine.
void release_runtime();

/// This process's rank in its job, from the moment that the launcher has said it.
std::optional<int> known_rank() noexcept;

/// Ends every rank of the job with this exit status. It works before the first acquire and after the last release.
[[noreturn]] void abort_job(int status) noexcept;

/// The error for a failed allocation: which limit applies, and what holds this rank's memory.
Error out_of_memory();

}  // namespace weir::p2p
