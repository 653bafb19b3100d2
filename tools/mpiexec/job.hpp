#pragma once

#include <string>
#include <vector>

#include "mpiexec/binding.hpp"
#include "mpiexec/options.hpp"

namespace weir::mpiexec {

struct RankRange {
    int first = 0;
    int count = 0;

    [[nodiscard]] int end() const { return first + count; }
    [[nodiscard]] bool holds(int rank) const { return rank >= first && rank < end(); }
};

/// One program of a job, ready for execve.
struct Program {
    RankRange ranks;
    std::string path;
    std::vector<std::string> arguments;
    /// Lines of NAME=VALUE: all but those that differ from rank to rank.
    std::vector<std::string> environment;
    /// Empty for the folder that mpiexec was started in.
    std::string directory;
};

/// What to start.
struct Job {
    /// Finds the programs and their folders, so that what is missing is named once, before any rank starts.
    explicit Job(const Options& options);

    [[nodiscard]] int size() const { return programs.back().ranks.end(); }
    /// The index in `programs`, which is the rank's MPI_APPNUM.
    [[nodiscard]] int program_number(int rank) const;
    [[nodiscard]] const Program& program_of(int rank) const { return programs[program_number(rank)]; }

    std::vector<Program> programs;
    /// Ranks take these in turn. Empty if they are not bound.
    std::vector<CpuSet> places;
};

}  // namespace weir::mpiexec
