#pragma once

#include <vector>

#include "mpiexec/job/job.hpp"
#include "mpiexec/process/inherited_state.hpp"
#include "mpiexec/stdio/line_merger.hpp"
#include "mpiexec/tree/child_set.hpp"

namespace weir::mpiexec {

/// Agents on this host, which divide some ranks among them. Each agent is a fork of this process, and decides nothing,
/// except that it kills every process below it if its parent dies.
class ChildAgents final : public ChildSet {
public:
    ChildAgents(const Job& job, const InheritedState& inherited, std::span<const int> ranks, MergedOutput& output,
                MessageHandler handler);

    void deliver(const ControlMessage& message) override;
    void watch(Poller& poller) override;
    [[nodiscard]] bool has_ended() const override;

private:
    /// Reaps an agent whose socket has closed, and reports a failure unless the agent exited with 0.
    void reap(ChildProcess& agent);

    const Job& job_;
    MessageHandler handler_;
    std::vector<ChildProcess> agents_;
};

}  // namespace weir::mpiexec
