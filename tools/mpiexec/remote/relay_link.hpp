#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/job/job_plan.hpp"
#include "mpiexec/process/inherited_state.hpp"
#include "mpiexec/remote/heartbeat.hpp"
#include "mpiexec/stdio/line_merger.hpp"

namespace weir::mpiexec {

/// The parent's end of the link to a relay, which leads to the relay's own host and to all hosts of its subtree.
class RelayLink {
public:
    /// Starts the remote shell. `via` is the name of this host, or empty on the supervisor's host.
    RelayLink(const RelayConfig& config, std::string via, const InheritedState& inherited, MergedOutput& output,
              MessageHandler handler);
    RelayLink(const RelayLink&) = delete;
    RelayLink& operator=(const RelayLink&) = delete;

    [[nodiscard]] bool routes_to(int host) const { return host >= host_ && host - host_ < host_count_; }
    void deliver(const ControlMessage& message);
    void watch(Poller& poller);
    /// Whether the remote shell has ended, and any loss has been reported.
    [[nodiscard]] bool has_ended() const { return shell_ == 0; }

private:
    enum class State {
        connecting,
        connected,
        /// The link is over, and the remote shell has until `deadline_` to end.
        closing,
    };

    void handle(std::string_view line);
    void handle_link_message(const ControlMessage& message);
    void check_connect_timeout(Poller& poller);
    void handle_greeting(std::string_view line);
    void handle_output(const ControlMessage& message);
    void read_stderr();
    /// Ends the link now. Without a `failure`, the remote shell's exit gives the cause.
    void close(std::chrono::milliseconds grace, std::optional<JobFailure> failure = std::nullopt);
    void reap(Poller& poller);
    [[nodiscard]] JobFailure describe_shell_exit(int wait_status) const;

    int host_;
    int host_count_;
    std::string via_;
    StringList command_;
    RemoteShell::Kind kind_;
    std::chrono::seconds timeout_;
    MessageHandler handler_;
    pid_t shell_ = 0;
    LineChannel channel_;
    Heartbeat heartbeat_;
    State state_ = State::connecting;
    TimePoint deadline_;
    TimePoint last_watched_ = Clock::now();
    /// Messages wait here for the relay's greeting, or a login script might read them.
    std::vector<ControlMessage> early_messages_;
    std::array<LineMerger::Source*, MergedOutput::streams> streams_{};
    /// The remote shell's standard error, and the last bytes that were read from there.
    TrackedFd shell_stderr_;
    std::string stderr_tail_;
    std::optional<JobFailure> failure_;
    bool greeted_ = false;
    bool end_is_expected_ = false;
};

}  // namespace weir::mpiexec
