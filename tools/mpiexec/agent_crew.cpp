#include "mpiexec/agent_crew.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "base/text.hpp"
#include "mpiexec/agent.hpp"
#include "mpiexec/failure.hpp"

namespace weir::mpiexec {
namespace {

/// How many ranks each agent takes: as many as the shallowest tree of agents needs it to.
int ranks_per_agent(int ranks, int fan_out) {
    Count share = fan_out;
    while (share * fan_out < ranks) share *= fan_out;
    return static_cast<int>(share);
}

}  // namespace

AgentCrew::AgentCrew(const Job& job, const Inheritance& inheritance, RankRange ranks, Channel* upstream, Output& output,
                     NoticeListener listener)
    : listener_(std::move(listener)) {
    const int share = ranks_per_agent(ranks.count, inheritance.fan_out());
    std::vector<Ends> links;
    for (int first = ranks.first; first < ranks.end(); first += share) {
        const RankRange part{first, std::min(share, ranks.end() - first)};
        Wiring wiring(inheritance.has_one_output());
        links.push_back(std::move(wiring.parent));
        const pid_t pid = fork();
        if (pid < 0) fail_call("starting an agent");
        if (pid == 0) {
            // An agent learns of its parent's death when their link closes, so nobody else may hold that end.
            links.clear();
            if (upstream != nullptr) upstream->close();
            if (!wiring.redirect_output()) _exit(status_failed);
            wiring.child.output.close();
            wiring.child.errors.close();
            run_agent(job, inheritance, part, Channel(std::move(wiring.child.socket)));
        }
        agents_.push_back({part, pid});
    }
    for (std::size_t index = 0; index < agents_.size(); ++index) {
        output.add(links[index]);
        agents_[index].channel = Channel(std::move(links[index].socket));
    }
}

void AgentCrew::deliver(const Notice& notice) {
    for (Child& agent : agents_) {
        if (notice.kind != Notice::Kind::reply || agent.ranks.holds(notice.rank)) agent.channel.send(notice.line());
    }
}

void AgentCrew::watch(Poller& poller) {
    for (Child& agent : agents_) {
        if (agent.channel.is_open()) {
            agent.channel.watch(poller, [this](std::string_view line) { listener_(Notice::from_line(line)); });
        } else if (agent.pid != 0) {
            bury(agent);
            poller.wake_at(Clock::now());
        }
    }
}

void AgentCrew::bury(Child& agent) {
    int status = 0;
    if (waitpid(std::exchange(agent.pid, 0), &status, 0) < 0) fail_call("waitpid");
    if (status == 0) return;
    const std::string who = text("the agent of ranks {} to {}", agent.ranks.first, agent.ranks.end() - 1);
    listener_(notice_of(WIFSIGNALED(status) ? Failure{status_of_signal(WTERMSIG(status)),
                                                      text("{} was killed by {}", who, signal_text(WTERMSIG(status)))}
                                            : Failure{status_failed, text("{} failed", who)}));
}

bool AgentCrew::is_gone() const {
    return std::all_of(agents_.begin(), agents_.end(), [](const Child& agent) { return agent.pid == 0; });
}

}  // namespace weir::mpiexec
