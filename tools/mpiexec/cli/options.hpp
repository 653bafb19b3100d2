#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "mpiexec/job/job_plan.hpp"

namespace weir::mpiexec {

struct Options {
    JobRequest first_job;
    /// From the command line or the scheduler. Empty if neither names any, which means this host.
    HostList hosts;
    RemoteShell shell;
    RankOptions rank_options;
    std::optional<int> universe_size;
    /// How long ranks may take to end after a signal that asks them to.
    std::chrono::seconds grace{3};
    /// Zero for no limit.
    std::chrono::seconds timeout{0};
    /// The PMI connection of the process that started mpiexec in order to spawn. It is the one rank of job 0.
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
