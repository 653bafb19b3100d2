#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "mpiexec/job/job_plan.hpp"

namespace weir::mpiexec {

/// mpiexec's command line, together with the files and environment variables that stand for flags.
struct Options {
    JobRequest first_job;
    /// The hosts that the command line or the scheduler names. An empty list means this host.
    HostList hosts;
    RemoteShell shell;
    RankOptions rank_options;
    std::optional<int> universe_size;
    /// How long ranks may take to end after a terminating signal.
    std::chrono::seconds grace{3};
    /// Zero for no limit.
    std::chrono::seconds timeout{0};
    /// The PMI socket of a singleton that started mpiexec in order to spawn. The singleton is the one rank of job 0.
    std::optional<int> singleton;
    /// A line for each flag that has no effect here.
    StringList warnings;
    /// The text that --help or --version asked for, in place of a job.
    std::string help_text;
};

/// mpirun_rsh takes hosts and NAME=VALUE as plain words before the program.
enum class Dialect { mpiexec, mpirun_rsh };

/// Throws a JobFailure for a command line that makes no sense.
Options parse_options(const StringList& words, Dialect dialect);

}  // namespace weir::mpiexec
