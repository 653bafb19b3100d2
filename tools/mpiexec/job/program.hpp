#pragma once

#include <array>
#include <map>
#include <string>
#include <tuple>

#include "base/core/count.hpp"
#include "mpiexec/job/job_plan.hpp"

namespace weir::mpiexec {

/// One program of a job, ready for execve.
struct Program {
    std::string path;
    /// Empty for the folder that this process is in.
    std::string directory;
    StringList arguments;
    /// Lines of NAME=VALUE: all but those that differ from rank to rank.
    StringList environment;
};

/// The host that this process serves.
struct LocalHost {
    int host = 0;
    std::string name;
    /// What ranks have before they get any of mpiexec's variables.
    EnvVars variables;
    /// Why this process is not in the folder that mpiexec was started in, or 0.
    int chdir_error = 0;
    /// By all jobs so far.
    std::size_t ranks_started = 0;
};

/// Goes through a job's programs in order, and gathers the flags that hold for each. A job's environments together can
/// be far larger than its plan, so one is made only when a rank needs it.
class ProgramCursor {
public:
    ProgramCursor(const JobPlan& plan, const LaunchEnv& launch_env, const LocalHost& local_host);

    /// Moves on to the program of `rank`, which is not below an earlier one. Returns whether that is another program.
    bool advance_to(int rank);
    /// The program's path and folder alone. These two throw a JobFailure for what is missing.
    [[nodiscard]] Program locate();
    [[nodiscard]] Program prepare();

private:
    /// What a search depends on besides the common flags: the name, its own folder and -path, and the value of PATH.
    using SearchKey = std::tuple<std::string, std::string, std::string, const std::string*>;

    [[nodiscard]] const ProgramPlan& current() const { return plan_.programs.list.at(next_ - 1); }
    [[nodiscard]] const ProgramFlags& own() const { return plan_.programs.flags.at(current().own_flags); }
    /// The most specific first.
    [[nodiscard]] std::array<const ProgramFlags*, 3> layers() const {
        return {&own(), &common_, &plan_.programs.job_flags};
    }
    [[nodiscard]] Program search() const;
    /// What the flags, mpiexec or the host give the program for a variable, or null.
    [[nodiscard]] const std::string* value_of(const std::string& name) const;

    const JobPlan& plan_;
    const LaunchEnv& launch_env_;
    const LocalHost& local_host_;
    std::size_t next_ = 0;
    /// The rank after the current program's last.
    Count end_ = 0;
    ProgramFlags common_;
    /// What searches have found since the common flags last changed where to look.
    std::map<SearchKey, Program> search_cache_;
    EnvFilter job_filter_;
    EnvFilter common_filter_;
    EnvFilter own_filter_;
};

}  // namespace weir::mpiexec
