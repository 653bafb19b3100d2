#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "mpiexec/job/job_plan.hpp"

namespace weir::mpiexec {

/// PMI-1's spawn request: for each command, lines of KEY=VALUE between "mcmd=spawn" and "endcmd".
/// So that values may hold anything, a repeated key continues its value after a newline, and KEY+=VALUE after nothing.
class SpawnRequest {
public:
    using Pairs = std::map<std::string, std::string>;

    static constexpr std::string_view first_line = "mcmd=spawn";

    /// Returns whether the request is whole. Throws a JobFailure for a line that does not belong in one.
    bool add(std::string_view line);

    /// What a command does not say is as for the program `index` of `parents`. These two throw a JobFailure for what
    /// makes no sense.
    [[nodiscard]] JobRequest programs(const Programs& parents, std::size_t index) const;
    /// What the new job's store starts with.
    [[nodiscard]] Pairs preput() const;

private:
    std::vector<Pairs> commands_;
    std::size_t bytes_ = 0;
};

}  // namespace weir::mpiexec
