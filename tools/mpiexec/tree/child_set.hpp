#pragma once

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/control/line_channel.hpp"

namespace weir::mpiexec {

/// A child process: a rank, or an agent with its ranks.
struct ChildProcess {
    /// In rising order.
    std::span<const int> ranks;
    /// 0 once the process has been reaped.
    pid_t pid = 0;
    LineChannel channel;
};

/// The children that one process of the tree has for one job on its own host: ChildAgents or ChildRanks.
/// Control messages pass through the set on their way down to the ranks and up from them.
class ChildSet {
public:
    virtual ~ChildSet() = default;

    virtual void deliver(const ControlMessage& message) = 0;
    virtual void watch(Poller& poller) = 0;
    /// Whether every process has ended, and been reported.
    [[nodiscard]] virtual bool has_ended() const = 0;
};

}  // namespace weir::mpiexec
