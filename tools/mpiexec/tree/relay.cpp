#include "mpiexec/tree/relay.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/core/text.hpp"
#include "mpiexec/control/serialize.hpp"
#include "mpiexec/pmi/pmi_cache.hpp"
#include "mpiexec/process/descendants.hpp"
#include "mpiexec/stdio/stdin_forwarding.hpp"
#include "mpiexec/tree/subtree.hpp"

namespace weir::mpiexec {
namespace {

constexpr std::size_t output_chunk = LineMerger::capacity / 4;

/// Undoes the signal settings that were meant for the remote shell, which a relay inherits if it is the shell's child.
void reset_process_state() {
    if (getpgrp() != getpid() && setsid() < 0) throw_errno("setsid");
    for (int signal = 1; signal <= SIGSYS; ++signal) std::signal(signal, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    if (sigprocmask(SIG_SETMASK, &none, nullptr) != 0) throw_errno("sigprocmask");
    if (prctl(PR_SET_NAME, "weir-relay") != 0) throw_errno("prctl");
}

/// Moves a standard stream to a descriptor that no child inherits.
TrackedFd take_stream(int stream) {
    TrackedFd moved(fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!moved.is_open() || dup2(STDERR_FILENO, stream) < 0) throw_errno("dup");
    make_nonblocking(moved);
    return moved;
}

class Relay {
public:
    explicit Relay(std::chrono::seconds link_timeout)
        : parent_(take_stream(STDIN_FILENO), take_stream(STDOUT_FILENO), max_message_size),
          heartbeat_(link_timeout, Heartbeat::End::child),
          input_([this](const ControlMessage& message) { send_up(message); }),
          cache_([this](const ControlMessage& message) { send_up(message); },
                 [this](const ControlMessage& message) { subtree_->deliver(message); }),
          signals_(open_signal_reader(inherited_.forwarded_signals())) {}

    /// Returns whether the subtree ended in good order.
    bool run() {
        // A login script's last line may be unfinished.
        parent_.send(text("\n{}{}", relay_greeting, protocol_version));
        for (bool finished = false; parent_.is_open();) {
            Poller poller;
            // Before the RelayConfig there is no rank to end, and no way to tell whether the parent is only stopped.
            if (!heartbeat_.tick(parent_, poller) && subtree_) {
                print_stderr(
                    text("the relay on {} ended its ranks, since the host that started it fell silent\n", name_));
                break;
            }
            if (subtree_ && !finished) finished = serve_subtree(poller);
            parent_.watch(poller, [this](std::string_view line) {
                if (const auto message = ControlMessage::from_line(line)) handle(*message);
            });
            if (finished && !parent_.has_unsent()) return true;
            poller.wait();
        }
        return false;
    }

private:
    /// Returns whether the relay has sent `finished`.
    bool serve_subtree(Poller& poller) {
        poller.on_readable(signals_.number(), [this] { report_signal(); });
        input_.watch(poller);
        subtree_->watch(poller);
        if (subtree_->has_ended()) output_.set_writers_done();
        output_.watch(poller);
        for (int stream = 0; stream < MergedOutput::streams; ++stream) {
            if (output_credit_[stream] < output_chunk) continue;
            const std::string piece = output_.stream(stream).take(output_chunk);
            if (piece.empty()) continue;
            output_credit_[stream] -= piece.size();
            send_up({.kind = ControlKind::output, .rank = stream, .payload = piece});
            poller.wake_at(Clock::now());
        }
        if (!subtree_->has_ended() || !output_.is_done()) return false;
        descendants_.kill_all();
        send_up({.kind = ControlKind::finished});
        return true;
    }

    void send_up(const ControlMessage& message) { parent_.send(message.line()); }

    void handle(ControlMessage message) {
        if ((message.kind == ControlKind::config) == subtree_.has_value()) message.reject();
        if (!subtree_) return configure(deserialize<RelayConfig>(message.payload));
        if (message.kind == ControlKind::cacheable_reply) return cache_.handle(message);
        if (message.kind == ControlKind::input) return input_.add(message.payload);
        if (message.kind == ControlKind::output_credit) {
            output_credit_.at(message.rank) += message.number;
            return;
        }
        if (!message.is_for_hosts()) message.reject();
        if (message.kind == ControlKind::barrier_out) cache_.clear();
        if (message.is_signal()) {
            message.kind = ControlKind::signal;
            heartbeat_.set_suspended(message.number == SIGSTOP);
        }
        subtree_->deliver(message);
    }

    void configure(RelayConfig config) {
        launch_env_ = std::move(config.launch_env);
        name_ = config.hosts.at(0);
        inherited_.set_one_output(launch_env_.one_output);
        umask(launch_env_.file_mask);
        const int chdir_error = chdir(launch_env_.directory.c_str()) == 0 ? 0 : errno;
        // srun hands on all of mpiexec's variables, and adds those of a step of one task.
        const bool by_srun = launch_env_.shell.kind == RemoteShell::Kind::slurm;
        LivenessProbe own = LivenessProbe::own();
        narrow_to_login_link(config.parent, own, by_srun);
        heartbeat_.set_peer(std::move(config.parent));
        send_up({.kind = ControlKind::probe, .payload = serialize(own)});
        subtree_.emplace(launch_env_, LocalHost{config.host, name_, by_srun ? login_env() : own_env(), chdir_error},
                         inherited_, output_, [this](const ControlMessage& message) {
                             message.is_request() ? cache_.submit(message) : send_up(message);
                         });
        subtree_->start_relays(config.host + 1, std::span(config.hosts).subspan(1));
    }

    void report_signal() {
        signalfd_siginfo received{};
        if (read(signals_.number(), &received, sizeof received) <= 0) return;
        const int signal = static_cast<int>(received.ssi_signo);
        // A scheduler sends the other signals to mpiexec too, which passes them on.
        if (!ends_job(signal)) return;
        send_up(to_message({signal_exit_code(signal), text("the relay on {} got {}", name_, signal_text(signal))}));
    }

    LineChannel parent_;
    Heartbeat heartbeat_;
    StdinReceiver input_;
    PmiCache cache_;
    InheritedState inherited_;
    TrackedFd signals_;
    Descendants descendants_;
    MergedOutput output_{LineMerger(LineMerger::in_memory), LineMerger(LineMerger::in_memory)};
    std::array<std::size_t, MergedOutput::streams> output_credit_{LineMerger::capacity, LineMerger::capacity};
    LaunchEnv launch_env_;
    std::string name_;
    /// Empty until the relay config has arrived.
    std::optional<Subtree> subtree_;
};

}  // namespace

int run_relay(std::chrono::seconds link_timeout) {
    reset_process_state();
    return Relay(link_timeout).run() ? 0 : exit_failure;
}

}  // namespace weir::mpiexec
