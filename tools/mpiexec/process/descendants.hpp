#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace weir::mpiexec {

/// Every process that this one starts from now on, and all that those start, whichever of them dies first.
/// Ranks stay in the user's process group, where the terminal works, so a group cannot stand for them.
class Descendants {
public:
    Descendants();
    Descendants(const Descendants&) = delete;
    Descendants& operator=(const Descendants&) = delete;
    /// Kills them, and removes any shared memory that they or an earlier job left.
    ~Descendants();

    /// Empty where /proc is not there to tell.
    [[nodiscard]] std::vector<pid_t> list() const;
    /// Returns once they are gone.
    void kill_all() const;

private:
    /// Children from before, such as the `tee` of a shell's `> >(tee log)`.
    std::vector<pid_t> preexisting_;
};

struct ProcessState {
    std::string name;
    pid_t parent = 0;
    /// It runs, or waits for a core or a disk.
    bool active = false;
    /// Its own, and that of the children that it has waited for.
    std::chrono::milliseconds processor_time{};
};

/// Empty if the process has gone.
std::optional<ProcessState> state_of(pid_t process);

/// Whether any child is left, running or not yet waited for.
bool has_children();

}  // namespace weir::mpiexec
