#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "mpiexec/control/line_channel.hpp"
#include "mpiexec/stdio/line_merger.hpp"
#include "mpiexec/util/tracked_fd.hpp"

namespace weir::mpiexec {

/// A process that stands for some ranks: a rank itself, or an agent.
struct ChildProcess {
    /// In rising order.
    std::span<const int> ranks;
    /// 0 once it has been waited for.
    pid_t pid = 0;
    LineChannel channel;
};

/// One side's ends of what joins a child to its parent.
struct PipeEnds {
    TrackedFd socket;
    TrackedFd output;
    /// Closed if errors go with the output.
    TrackedFd errors;
};

/// Both ends are closed on exec, and `own` does not block.
void open_pipe(TrackedFd& reader, TrackedFd& writer, const TrackedFd& own);
void make_nonblocking(const TrackedFd& descriptor);

/// A socket pair and the pipes, all closed on exec. The parent's ends do not block.
struct ChildPipes {
    explicit ChildPipes(bool one_output);

    /// In the child: makes the pipes its standard output and error. Safe after vfork.
    [[nodiscard]] bool redirect_output() const;

    PipeEnds parent;
    PipeEnds child;
};

/// This process's standard output and standard error, fed by those of its children.
struct MergedOutput {
    LineMerger output{STDOUT_FILENO};
    LineMerger errors{STDERR_FILENO};

    /// Notices number the two in this order.
    static constexpr int streams = 2;
    LineMerger& stream(int number) { return number == 0 ? output : errors; }

    void add(PipeEnds& ends, const std::string& label = "");
    void watch(Poller& poller);
    void set_writers_done();
    [[nodiscard]] bool is_done() const { return output.is_done() && errors.is_done(); }
};

}  // namespace weir::mpiexec
