#include "mpiexec/supervisor.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/text.hpp"

namespace weir::mpiexec {
namespace {

/// After a failure, the other ranks get this long to say why: often all fail alike, and only rank 0 explains.
constexpr std::chrono::milliseconds time_to_explain{100};
/// Between SIGTERM and SIGKILL; and for what ranks leave running, such as a `gzip` that takes their output.
constexpr std::chrono::seconds time_to_clean_up{1};

}  // namespace

Supervisor::Supervisor(const Job& job, const Inheritance& inheritance, std::chrono::seconds grace)
    : inheritance_(inheritance),
      grace_(grace),
      running_(job.size()),
      pmi_(job,
           [this](int rank, std::string line) {
               agents_.deliver({Notice::Kind::reply, rank, 0, std::move(line)});
           }),
      agents_(job, inheritance, {0, job.size()}, nullptr, output_, [this](const Notice& notice) { hear(notice); }),
      signals_(open_signal_reader(inheritance.forwarded_signals())) {}

int Supervisor::run() {
    const bool output_flows = serve_until_done();
    if (!failure_) return output_flows ? 0 : status_of_signal(interruption_);
    if (output_flows) {
        (inheritance_.has_one_output() ? output_.output : output_.errors).announce(failure_->message());
        serve_until_done();
    }
    return failure_->status;
}

bool Supervisor::ended_by_keyboard() const {
    return interrupted_by_terminal_ && failure_ && failure_->status == status_of_signal(SIGINT);
}

bool Supervisor::serve_until_done() {
    while (Clock::now() < abandon_output_at_) {
        Poller poller;
        // First, so that a rank's death by Ctrl-C is seen for what it is.
        poller.on_readable(signals_.number(), [this] { forward_signals(); });
        if (const int error = output_.output.error()) end_job(cannot_write("standard output", error));
        if (const int error = output_.errors.error()) end_job(cannot_write("standard error", error));
        keep_deadlines(poller);
        agents_.watch(poller);
        if (agents_.is_gone()) output_.expect_no_more();
        output_.watch(poller);
        if (agents_.is_gone() && output_.is_done()) return true;
        poller.wait();
    }
    return false;
}

void Supervisor::hear(const Notice& notice) {
    if (notice.kind == Notice::Kind::request) {
        if (const auto failure = pmi_.serve(notice.rank, notice.words)) end_job(*failure);
    } else if (notice.kind == Notice::Kind::ended) {
        judge_exit(notice.rank, notice.number);
        if (--running_ == 0 && interruption_ == 0) kill_at_ = std::min(kill_at_, Clock::now() + time_to_clean_up);
    } else {
        end_job(failure_in(notice));
    }
}

void Supervisor::judge_exit(int rank, int wait_status) {
    if (wait_status != 0) {
        const Failure failure = rank_ended(rank, wait_status);
        // Nobody waits for a rank that has finalized, so the others may finish their work.
        if (WIFEXITED(wait_status) && pmi_.has_finalized(rank)) {
            record(failure);
        } else {
            end_job(failure);
        }
    }
    if (const auto failure = pmi_.note_exit(rank)) end_job(*failure);
}

void Supervisor::record(const Failure& failure) {
    if (failure_) return;
    failure_ = failure;
    if (interruption_ != 0 && failure.status == status_of_signal(interruption_)) {
        failure_ = Failure{failure.status, text("the job was ended by {}", signal_text(interruption_))};
    }
}

void Supervisor::end_job(const Failure& failure) {
    record(failure);
    // After an interruption the ranks have their signal already, and the time that goes with it.
    if (std::exchange(ending_, true) || interruption_ != 0) return;
    terminate_at_ = Clock::now() + time_to_explain;
    kill_at_ = std::min(kill_at_, terminate_at_ + time_to_clean_up);
}

void Supervisor::forward_signals() {
    signalfd_siginfo received{};
    while (read(signals_.number(), &received, sizeof received) > 0) {
        const int signal = static_cast<int>(received.ssi_signo);
        const bool from_terminal = received.ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
        agents_.deliver(
            {.kind = from_terminal ? Notice::Kind::terminal_signal : Notice::Kind::signal, .number = signal});
        if (signal == SIGUSR1 || signal == SIGUSR2) continue;
        if (interruption_ == 0) {
            interruption_ = signal;
            interrupted_by_terminal_ = from_terminal;
            kill_at_ = std::min(kill_at_, Clock::now() + grace_);
        } else if (from_terminal) {
            kill_at_ = Clock::now();  // The user will not wait.
        }
        if (kill_at_ != never) abandon_output_at_ = kill_at_ + time_to_clean_up;
    }
}

void Supervisor::keep_deadlines(Poller& poller) {
    const Moment now = Clock::now();
    if (now >= terminate_at_) {
        terminate_at_ = never;
        agents_.deliver({.kind = Notice::Kind::signal, .number = SIGTERM});
    }
    if (now >= kill_at_) {
        kill_at_ = never;
        if (running_ > 0 && !failure_) {
            failure_ = Failure{status_of_signal(interruption_),
                               text("ranks went on after {}, and were killed", signal_text(interruption_)),
                               text("give them more than {} s with -grace", grace_.count())};
        }
        agents_.deliver({.kind = Notice::Kind::signal, .number = SIGKILL});
    }
    poller.wake_at(std::min({terminate_at_, kill_at_, abandon_output_at_}));
}

}  // namespace weir::mpiexec
