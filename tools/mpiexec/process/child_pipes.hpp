#pragma once

#include "mpiexec/util/tracked_fd.hpp"

namespace weir::mpiexec {

/// The parent's or the child's ends of the socket and the pipes between the two.
struct PipeEnds {
    TrackedFd socket;
    TrackedFd output;
    /// Closed if errors go with the output.
    TrackedFd errors;
};

/// Both ends are closed on exec. `own` is the end to make nonblocking.
void open_pipe(TrackedFd& reader, TrackedFd& writer, const TrackedFd& own);
void make_nonblocking(const TrackedFd& descriptor);

/// The socket pair and the output pipes of one child, all closed on exec. The parent's pipe ends do not block.
struct ChildPipes {
    explicit ChildPipes(bool one_output);

    /// In the child: redirects standard output and standard error to the pipes. Safe after vfork.
    [[nodiscard]] bool redirect_output() const;

    PipeEnds parent;
    PipeEnds child;
};

}  // namespace weir::mpiexec
