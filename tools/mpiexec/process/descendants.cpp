#include "mpiexec/process/descendants.hpp"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>

#include "base/core/text.hpp"
#include "base/core/text_fields.hpp"
#include "base/os/limits.hpp"
#include "base/os/orphaned_segments.hpp"
#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {
namespace {

/// In a new PID namespace, /proc may still show the outer namespace, whose process ids mean other processes here.
bool proc_shows_own_namespace() {
    char self[16] = {};
    return readlink("/proc/self", self, sizeof self - 1) > 0 && parse_number<int>(self) == getpid();
}

std::multimap<pid_t, pid_t> children_by_parent() {
    std::multimap<pid_t, pid_t> children;
    const std::unique_ptr<DIR, int (*)(DIR*)> proc(opendir("/proc"), closedir);
    if (!proc || !proc_shows_own_namespace()) return children;
    while (const dirent* entry = readdir(proc.get())) {
        const auto process = parse_number<int>(entry->d_name);
        if (const auto state = process ? state_of(*process) : std::nullopt) children.emplace(state->parent, *process);
    }
    return children;
}

}  // namespace

std::optional<ProcessState> state_of(pid_t process) {
    const std::string line = limits::read_kernel_file(text("/proc/{}/stat", process));
    // The line reads "pid (name) state parent ...", and the name may hold anything.
    const char* before_name = std::strchr(line.c_str(), '(');
    const char* after_name = std::strrchr(line.c_str(), ')');
    char state = 0;
    pid_t parent = 0;
    long ticks[4] = {};
    if (before_name == nullptr || after_name == nullptr ||
        std::sscanf(after_name, ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld %ld %ld", &state, &parent,
                    &ticks[0], &ticks[1], &ticks[2], &ticks[3]) != 6) {
        return std::nullopt;
    }
    const long milliseconds = (ticks[0] + ticks[1] + ticks[2] + ticks[3]) * 1000 / sysconf(_SC_CLK_TCK);
    return ProcessState{
        {before_name + 1, after_name}, parent, state == 'R' || state == 'D', std::chrono::milliseconds(milliseconds)};
}

bool has_children() {
    siginfo_t child{};
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

Descendants::Descendants() {
    // Orphans become this process's children, and so stay within reach.
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw_errno("prctl");
    preexisting_ = list();
}

Descendants::~Descendants() {
    kill_all();
    remove_orphaned_segments();
}

std::vector<pid_t> Descendants::list() const {
    if (!has_children()) return {};
    auto children = children_by_parent();
    std::vector<pid_t> found{getpid()};
    for (std::size_t next = 0; next < found.size(); ++next) {
        while (const auto child = children.extract(found[next])) {
            if (std::ranges::find(preexisting_, child.mapped()) == preexisting_.end()) {
                found.push_back(child.mapped());
            }
        }
    }
    found.erase(found.begin());
    return found;
}

void Descendants::kill_all() const {
    // A process may fork between the listing and its death, hence the rounds.
    for (bool any_died = true; any_died;) {
        std::vector<pid_t> targets = list();
        std::erase_if(targets, [](pid_t process) { return kill(process, SIGKILL) != 0; });
        any_died = false;
        // Parents come first in the list, so each is a child of this process by its turn.
        for (const pid_t process : targets) any_died |= waitpid(process, nullptr, 0) == process;
    }
}

}  // namespace weir::mpiexec
