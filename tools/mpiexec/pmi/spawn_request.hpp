#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "mpiexec/job/job_plan.hpp"

namespace weir::mpiexec {

/// PMI-1's spawn request: for each command, lines of KEY=VALUE between "mcmd=spawn" and "endcmd".
/// A value may span lines: a repeated KEY=VALUE appends a newline and VALUE, and KEY+=VALUE appends VALUE alone.
class SpawnRequest {
public:
    using Pairs = std::map<std::string, std::string>;

    static constexpr std::string_view first_line = "mcmd=spawn";

    /// Adds a line, and returns whether the request is complete. Throws a JobFailure for a malformed line.
    bool add(std::string_view line);

    /// The programs to spawn, which inherit the flags of program `index` of `parents`. Throws a JobFailure if invalid.
    [[nodiscard]] JobRequest programs(const Programs& parents, std::size_t index) const;
    /// The pairs that the new job's KVS starts with. Throws a JobFailure if they are invalid.
    [[nodiscard]] Pairs preput() const;

private:
    std::vector<Pairs> commands_;
    std::size_t bytes_ = 0;
};

}  // namespace weir::mpiexec
