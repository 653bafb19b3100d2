#pragma once

#include <chrono>
#include <optional>

#include "mpiexec/agent_crew.hpp"
#include "mpiexec/descendants.hpp"
#include "mpiexec/failure.hpp"
#include "mpiexec/inheritance.hpp"
#include "mpiexec/pmi_server.hpp"

namespace weir::mpiexec {

/// The process that the user started. It answers the ranks' PMI requests, and decides when and how the job ends.
class Supervisor {
public:
    /// Starts the job.
    Supervisor(const Job& job, const Inheritance& inheritance, std::chrono::seconds grace);

    /// Returns the job's status, once its processes are gone and their output has been passed on.
    int run();

    /// Whether Ctrl-C is what ended the job.
    [[nodiscard]] bool ended_by_keyboard() const;

private:
    void hear(const Notice& notice);
    void judge_exit(int rank, int wait_status);
    /// Only the first failure counts: later ones are its consequences.
    void record(const Failure& failure);
    /// Records a failure, and has the remaining ranks ended.
    void end_job(const Failure& failure);
    void forward_signals();
    void keep_deadlines(Poller& poller);
    /// Turns the event loop until the agents are gone and the output is written. False if that was given up.
    bool serve_until_done();

    const Inheritance& inheritance_;
    std::chrono::seconds grace_;
    int running_;
    Descendants descendants_;
    Output output_;
    PmiServer pmi_;
    AgentCrew agents_;
    Descriptor signals_;

    std::optional<Failure> failure_;
    /// The signal that asked mpiexec to end the job, or 0.
    int interruption_ = 0;
    bool interrupted_by_terminal_ = false;
    bool ending_ = false;
    Moment terminate_at_ = never;
    Moment kill_at_ = never;
    /// After an interruption, a reader that takes nothing must not keep mpiexec alive.
    Moment abandon_output_at_ = never;
};

}  // namespace weir::mpiexec
