#include "mpiexec/remote/relay_link.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "base/core/text.hpp"
#include "base/os/os.hpp"
#include "mpiexec/control/serialize.hpp"
#include "mpiexec/hosts/slurm_pbs.hpp"
#include "mpiexec/remote/remote_shell.hpp"

namespace weir::mpiexec {
namespace {

using namespace std::chrono_literals;

/// How long a remote shell may outlive its relay. The shell may never end if a login script left a process running.
constexpr std::chrono::milliseconds shell_exit_timeout = 2s;
constexpr std::size_t max_stderr_tail = 600;

}  // namespace

RelayLink::RelayLink(const RelayConfig& config, std::string via, const InheritedState& inherited, MergedOutput& output,
                     MessageHandler handler)
    : host_(config.host),
      host_count_(static_cast<int>(config.hosts.size())),
      via_(std::move(via)),
      command_(relay_command(config.launch_env, config.hosts.at(0))),
      kind_(config.launch_env.shell.kind),
      timeout_(config.launch_env.link_timeout),
      handler_(std::move(handler)),
      heartbeat_(timeout_, Heartbeat::End::parent),
      deadline_(Clock::now() + timeout_),
      early_messages_{{.kind = ControlKind::config, .payload = serialize(config)}} {
    ChildPipes pipes(true);
    shell_ = start_remote_shell(command_, kind_, inherited, pipes.child);
    channel_ = LineChannel(std::move(pipes.parent.socket), max_message_size);
    shell_stderr_ = std::move(pipes.parent.output);
    for (int stream = 0; stream < MergedOutput::streams; ++stream) {
        const auto grant_credit = [this, stream](std::size_t count) {
            channel_.send(
                ControlMessage{.kind = ControlKind::output_credit, .rank = stream, .number = static_cast<int>(count)}
                    .line());
            channel_.flush();
        };
        streams_[stream] = &output.stream(stream).add({.on_consumed = grant_credit});
    }
}

void RelayLink::deliver(const ControlMessage& message) {
    if (state_ == State::connected) {
        channel_.send(message.line());
    } else if (state_ == State::connecting && message.kind == ControlKind::shutdown) {
        end_is_expected_ = true;
        close(0ms);
    } else if (state_ == State::connecting) {
        early_messages_.push_back(message);
    }
}

void RelayLink::watch(Poller& poller) {
    if (state_ != State::closing && !channel_.is_open()) close(shell_exit_timeout);
    if (state_ == State::connecting) check_connect_timeout(poller);
    if (state_ == State::connected && !heartbeat_.tick(channel_, poller)) {
        close(0ms, JobFailure{exit_failure, "it fell silent, so the host is down or the link to it is cut",
                              text("if the network may stall for so long, raise WEIR_LINK_TIMEOUT from {}",
                                   timeout_.count())});
    }
    if (state_ == State::closing) reap(poller);
    if (has_ended()) return;
    if (shell_stderr_.is_open()) poller.on_readable(shell_stderr_.number(), [this] { read_stderr(); });
    channel_.watch(poller, [this](std::string_view line) { handle(line); });
}

void RelayLink::check_connect_timeout(Poller& poller) {
    // Time in which this process was stopped does not count.
    constexpr std::chrono::milliseconds step = 250ms;
    const TimePoint now = Clock::now();
    if (const auto pause = now - std::exchange(last_watched_, now); pause > 2 * step) deadline_ += pause;
    poller.wake_at(std::min(deadline_, now + step));
    if (now < deadline_) return;
    close(0ms, JobFailure{exit_failure, text("it did not answer within {} s", timeout_.count()),
                          "see that the host is up; or, if logging in is slow, raise WEIR_LINK_TIMEOUT"});
}

void RelayLink::handle(std::string_view line) {
    if (state_ == State::connecting) return handle_greeting(line);
    if (state_ == State::closing) return;
    std::optional<ControlMessage> message;
    try {
        message = ControlMessage::from_line(line);
        if (message && !message->is_for_supervisor()) handle_link_message(*message);
    } catch (const JobFailure& garbled) {
        close(0ms, JobFailure{garbled.exit_code, garbled.cause,
                              "see that nothing that login scripts start goes on printing"});
    }
    if (message && message->is_for_supervisor()) handler_(*message);
}

void RelayLink::handle_link_message(const ControlMessage& message) {
    if (message.kind == ControlKind::output && message.rank >= 0 && message.rank < MergedOutput::streams) {
        handle_output(message);
    } else if (message.kind == ControlKind::probe) {
        heartbeat_.set_peer(deserialize<LivenessProbe>(message.payload));
    } else if (message.kind == ControlKind::finished) {
        end_is_expected_ = true;
        close(shell_exit_timeout);
    } else {
        message.reject();
    }
}

void RelayLink::handle_greeting(std::string_view line) {
    if (!line.starts_with(relay_greeting)) return;
    if (line.substr(relay_greeting.size()) != text("{}", protocol_version)) {
        return close(0ms,
                     JobFailure{exit_failure, "it has another version of Weir", "install the same one on every host"});
    }
    greeted_ = true;
    state_ = State::connected;
    for (const ControlMessage& message : std::exchange(early_messages_, {})) deliver(message);
}

void RelayLink::handle_output(const ControlMessage& message) {
    std::string& buffer = streams_[message.rank]->buffer;
    if (buffer.size() + message.payload.size() > LineMerger::capacity) {
        return close(0ms, JobFailure{exit_failure, "it sent more output than there was room for"});
    }
    buffer += message.payload;
}

void RelayLink::read_stderr() {
    char bytes[4096];
    const ssize_t count = read(shell_stderr_.number(), bytes, sizeof bytes);
    if (count == 0 || (count < 0 && !os::is_retryable(errno))) shell_stderr_.close();
    if (count <= 0) return;
    stderr_tail_.append(bytes, count);
    stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), max_stderr_tail));
}

void RelayLink::close(std::chrono::milliseconds grace, std::optional<JobFailure> failure) {
    state_ = State::closing;
    deadline_ = Clock::now() + grace;
    failure_ = std::move(failure);
    channel_.close();
    for (LineMerger::Source*& stream : streams_) std::exchange(stream, nullptr)->on_consumed = nullptr;
}

void RelayLink::reap(Poller& poller) {
    const bool overdue = Clock::now() >= deadline_;
    if (overdue && kill(shell_, SIGKILL) != 0) throw_errno("ending a remote shell");
    int status = 0;
    const pid_t ended = waitpid(shell_, &status, overdue ? 0 : WNOHANG);
    if (ended < 0) throw_errno("waitpid");
    poller.wake_at(Clock::now() + (ended == 0 ? 2ms : 0ms));
    if (ended == 0) return;
    shell_ = 0;
    if (end_is_expected_) return;
    if (shell_stderr_.is_open()) read_stderr();
    JobFailure failure =
        failure_.value_or(overdue ? JobFailure{exit_failure, "its link closed"} : describe_shell_exit(status));
    for (const std::string_view line : split_at_any(stderr_tail_, "\r\n")) {
        if (!line.empty()) failure.cause += text("\n  {}", line);
    }
    ControlMessage message = to_message(failure, greeted_ ? ControlKind::lost : ControlKind::unreachable);
    message.host = host_;
    message.number = host_count_;
    handler_(message);
}

JobFailure RelayLink::describe_shell_exit(int wait_status) const {
    const bool forked = kind_ == RemoteShell::Kind::fork;
    JobFailure failure = describe_exit(wait_status);
    failure.cause =
        text("{} {}", forked ? "its relay" : command_[0] + (via_.empty() ? "" : " on " + via_), failure.cause);
    if (greeted_ || forked) return {exit_failure, failure.cause};
    if (failure.exit_code == exit_not_found) {
        failure.advice = "install Weir at the same path on every host";
    } else if (kind_ != RemoteShell::Kind::slurm) {
        failure.advice = "see that the name is right, the host is up, and it lets you in without a password";
        if (!via_.empty()) failure.advice += "; or a larger -fan-out, to log in from fewer hosts";
        if (is_in_slurm_job()) failure.advice += "; or -launcher slurm";
    } else {
        failure.advice = "-launcher ssh";
    }
    return failure;
}

}  // namespace weir::mpiexec
