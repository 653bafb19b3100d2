#pragma once

#include <sys/types.h>

#include <string>

#include "mpiexec/job/job_plan.hpp"
#include "mpiexec/process/child_pipes.hpp"
#include "mpiexec/process/inherited_state.hpp"

namespace weir::mpiexec {

/// mpiexec runs as a relay when its only arguments are this flag and the link timeout.
constexpr const char* relay_flag = "--relay";

/// The command that starts a relay on a host. The job is no part of the command, and follows on the standard input.
StringList relay_command(const LaunchEnv& launch_env, const std::string& host);

/// Runs a `relay_command`, with the child's socket as standard input and output, and its pipe as standard error.
pid_t start_remote_shell(const StringList& command, RemoteShell::Kind kind, const InheritedState& inherited,
                         const PipeEnds& child);

}  // namespace weir::mpiexec
