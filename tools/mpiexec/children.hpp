#pragma once

#include <sys/types.h>

#include "mpiexec/channel.hpp"
#include "mpiexec/descriptor.hpp"
#include "mpiexec/job.hpp"
#include "mpiexec/line_merger.hpp"

namespace weir::mpiexec {

/// A process that stands for some ranks: a rank itself, or an agent.
struct Child {
    RankRange ranks;
    /// 0 once it has been waited for.
    pid_t pid = 0;
    Channel channel;
};

/// One side's ends of what joins a child to its parent.
struct Ends {
    Descriptor socket;
    Descriptor output;
    /// Closed if errors go with the output.
    Descriptor errors;
};

/// A socket pair and the pipes, all closed on exec. The parent's ends do not block.
struct Wiring {
    explicit Wiring(bool one_output);

    /// In the child: makes the pipes its standard output and error. Safe after vfork.
    [[nodiscard]] bool redirect_output() const;

    Ends parent;
    Ends child;
};

/// This process's standard output and standard error, fed by those of its children.
struct Output {
    LineMerger output{STDOUT_FILENO};
    LineMerger errors{STDERR_FILENO};

    void add(Ends& ends);
    void watch(Poller& poller);
    void expect_no_more();
    [[nodiscard]] bool is_done() const { return output.is_done() && errors.is_done(); }
};

}  // namespace weir::mpiexec
