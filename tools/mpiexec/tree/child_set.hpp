#pragma once

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/control/line_channel.hpp"

namespace weir::mpiexec {

/// A process that stands for some ranks: a rank itself, or an agent.
struct ChildProcess {
    /// In rising order.
    std::span<const int> ranks;
    /// 0 once it has been waited for.
    pid_t pid = 0;
    LineChannel channel;
};

/// The children that one process of the launcher has for one job on its own host. Notices go down through it to the
/// ranks, and come up from them.
///
/// The crew of the supervisor or a relay is always agents, so that someone is left to end the ranks if either is
/// killed. An agent's crew is ranks, or more agents where it has not the descriptors for so many ranks.
class ChildSet {
public:
    virtual ~ChildSet() = default;

    virtual void deliver(const ControlMessage& message) = 0;
    virtual void watch(Poller& poller) = 0;
    /// Whether every process has ended, and been reported.
    [[nodiscard]] virtual bool has_ended() const = 0;
};

}  // namespace weir::mpiexec
