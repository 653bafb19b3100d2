#pragma once

#include <sys/types.h>

#include <string>

#include "mpiexec/job/job_plan.hpp"
#include "mpiexec/process/child_pipes.hpp"
#include "mpiexec/process/inherited_state.hpp"

namespace weir::mpiexec {

/// mpiexec is a relay when its only arguments are this one and the link's timeout.
constexpr const char* relay_flag = "--relay";

/// The command that starts a relay on a host. It holds nothing of the job, which follows on the standard input.
StringList relay_command(const LaunchEnv& launch_env, const std::string& host);

/// Runs that command, with the child's socket as its standard input and output, and the child's pipe for its errors.
pid_t start_remote_shell(const StringList& command, RemoteShell::Kind kind, const InheritedState& inherited,
                         const PipeEnds& child);

}  // namespace weir::mpiexec
