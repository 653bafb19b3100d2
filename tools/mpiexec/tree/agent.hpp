#pragma once

#include <vector>

#include "mpiexec/job/job.hpp"
#include "mpiexec/process/inherited_state.hpp"
#include "mpiexec/stdio/line_merger.hpp"
#include "mpiexec/tree/child_set.hpp"

namespace weir::mpiexec {

/// Agents on this host, which share some ranks among them. Each is a fork of this process.
class ChildAgents final : public ChildSet {
public:
    ChildAgents(const Job& job, const InheritedState& inherited, std::span<const int> ranks, MergedOutput& output,
                MessageHandler handler);

    void deliver(const ControlMessage& message) override;
    void watch(Poller& poller) override;
    [[nodiscard]] bool has_ended() const override;

private:
    /// Waits for an agent whose link has closed, and reports it if it did not end in good order.
    void reap(ChildProcess& agent);

    const Job& job_;
    MessageHandler handler_;
    std::vector<ChildProcess> agents_;
};

}  // namespace weir::mpiexec
