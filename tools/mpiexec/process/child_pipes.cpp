#include "mpiexec/process/child_pipes.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {

void make_nonblocking(const TrackedFd& descriptor) {
    if (fcntl(descriptor.number(), F_SETFL, O_NONBLOCK) != 0) throw_errno("fcntl");
}

void open_pipe(TrackedFd& reader, TrackedFd& writer, const TrackedFd& own) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) throw_errno("pipe");
    reader = TrackedFd(ends[0]);
    writer = TrackedFd(ends[1]);
    make_nonblocking(own);
}

ChildPipes::ChildPipes(bool one_output) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw_errno("socketpair");
    parent.socket = TrackedFd(ends[0]);
    child.socket = TrackedFd(ends[1]);
    open_pipe(parent.output, child.output, parent.output);
    if (!one_output) open_pipe(parent.errors, child.errors, parent.errors);
}

bool ChildPipes::redirect_output() const {
    const TrackedFd& errors = child.errors.is_open() ? child.errors : child.output;
    return dup2(child.output.number(), STDOUT_FILENO) >= 0 && dup2(errors.number(), STDERR_FILENO) >= 0;
}

}  // namespace weir::mpiexec
