#include "mpiexec/tree/agent.hpp"

#include <sys/prctl.h>

#include <memory>

#include "mpiexec/process/descendants.hpp"
#include "mpiexec/tree/child_agents.hpp"
#include "mpiexec/tree/child_ranks.hpp"
#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {
namespace {

void agent_loop(const Job& job, const InheritedState& inherited, std::span<const int> ranks, LineChannel& parent) {
    // With a name of its own, the agent survives `killall -9 mpiexec` to end the ranks.
    if (prctl(PR_SET_NAME, "weir-agent") != 0) throw_errno("prctl");
    const Descendants descendants;
    MergedOutput output;
    const auto send_up = [&parent](const ControlMessage& message) { parent.send(message.line()); };
    std::unique_ptr<ChildSet> children;
    if (std::ssize(ranks) <= inherited.fan_out()) {
        children = std::make_unique<ChildRanks>(job, inherited, ranks, descendants, output, send_up);
    } else {
        children = std::make_unique<ChildAgents>(job, inherited, ranks, output, send_up);
    }
    while (parent.is_open()) {
        Poller poller;
        children->watch(poller);
        const bool all_ended = children->has_ended();
        if (all_ended) output.set_writers_done();
        output.watch(poller);
        parent.watch(
            poller, [&children](std::string_view line) { children->deliver(ControlMessage::from_line(line).value()); });
        if (all_ended && output.is_done() && !parent.has_unsent()) return;
        poller.wait();
    }
}

}  // namespace

void run_agent(const Job& job, const InheritedState& inherited, std::span<const int> ranks,
               LineChannel parent) noexcept {
    try {
        agent_loop(job, inherited, ranks, parent);
        _exit(0);
    } catch (...) {
        parent.send(to_message(current_failure()).line());
        parent.flush();
        _exit(exit_failure);
    }
}

}  // namespace weir::mpiexec
