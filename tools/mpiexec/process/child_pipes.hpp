#pragma once

#include "mpiexec/util/tracked_fd.hpp"

namespace weir::mpiexec {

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

}  // namespace weir::mpiexec
