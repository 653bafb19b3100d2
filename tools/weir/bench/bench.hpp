#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/core/count.hpp"

namespace weir::command {

struct BenchOptions {
    /// Empty: all.
    std::vector<std::string> names;
    /// Zero: two, or as many as the launcher started.
    int ranks = 0;
    /// Nothing, the largest, or the smallest and the largest.
    std::vector<Count> sizes;
    std::optional<Count> iterations;
    bool full = false;
    bool json = false;
    /// The whole command line, with a null at its end.
    char** argv = nullptr;
};

std::vector<std::string> benchmark_names();

/// Outside a job, it has mpiexec run the same command. Fails if any data was wrong.
int run_bench(const BenchOptions& options);

}  // namespace weir::command
