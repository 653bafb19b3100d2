#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace weir::mpiexec {

/// All processes that descend from this process from now on, orphans included (this process becomes a subreaper).
/// A process group cannot do this job: ranks stay in the user's group, so that the terminal works for them.
class Descendants {
public:
    Descendants();
    Descendants(const Descendants&) = delete;
    Descendants& operator=(const Descendants&) = delete;
    /// Kills the descendants, and removes any shared memory that they or an earlier job left.
    ~Descendants();

    /// Lists parents before their children. Empty where /proc is missing.
    [[nodiscard]] std::vector<pid_t> list() const;
    /// Returns once all descendants are gone.
    void kill_all() const;

private:
    /// Children that predate this object, such as the `tee` of a shell's `> >(tee log)`.
    std::vector<pid_t> preexisting_;
};

struct ProcessState {
    std::string name;
    pid_t parent = 0;
    /// The process runs, or waits for a core or a disk.
    bool active = false;
    /// Includes the time of the children that the process has reaped.
    std::chrono::milliseconds processor_time{};
};

/// Empty if the process has gone.
std::optional<ProcessState> state_of(pid_t process);

/// Whether any child is left, running or not yet reaped.
bool has_children();

}  // namespace weir::mpiexec
