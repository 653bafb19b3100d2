#pragma once

#include "mpiexec/control/line_channel.hpp"
#include "mpiexec/job/job.hpp"
#include "mpiexec/process/inherited_state.hpp"

namespace weir::mpiexec {

/// The whole life of an agent. It starts `ranks`, carries notices between them and its parent, and merges their output
/// into its own. It decides nothing, except that if the parent dies, so does every process below it.
[[noreturn]] void run_agent(const Job& job, const InheritedState& inherited, std::span<const int> ranks,
                            LineChannel parent) noexcept;

}  // namespace weir::mpiexec
