#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "mpiexec/variables.hpp"

namespace weir::mpiexec {

/// What stands between two colons of the command line.
struct ProgramOptions {
    int ranks = 0;
    std::string directory;
    Variables variables;
    std::vector<std::string> command;
};

struct Options {
    std::vector<ProgramOptions> programs;
    Variables variables;
    int ranks_per_host = 0;
    std::string bind_to = "none";
    bool drop_in = true;
    /// How long ranks may take to end after a signal that asks them to.
    std::chrono::seconds grace{3};
    /// The text that --help or --version asked for, in place of a job.
    std::string answer;
};

/// Throws a Failure for a command line that makes no sense.
Options parse_options(std::span<char* const> words);

}  // namespace weir::mpiexec
