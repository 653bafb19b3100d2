#include "mpiexec/job/job_timeout.hpp"

#include <algorithm>

namespace weir::mpiexec {
namespace {

/// What a rank needs to look up its file and line.
constexpr std::chrono::milliseconds time_to_prepare{1500};
constexpr std::chrono::seconds time_to_answer{2};

}  // namespace

JobTimeout::JobTimeout(std::chrono::seconds limit) {
    if (limit.count() == 0) return;
    query_at_ = Clock::now() + limit;
    // Ranks that are still starting would miss the alert.
    prepare_at_ = query_at_ - std::min(time_to_prepare, std::chrono::milliseconds(limit) * 3 / 4);
}

std::chrono::seconds JobTimeout::left() const {
    using std::chrono::seconds;
    if (answers_due_at_ != never) return seconds(0);
    return std::clamp(std::chrono::floor<seconds>(query_at_ - Clock::now()), seconds(0), seconds(INT32_MAX));
}

bool JobTimeout::tick(Poller& poller, const MessageHandler& deliver, bool all_have_answered) {
    const TimePoint now = Clock::now();
    if (now >= prepare_at_) {
        prepare_at_ = never;
        deliver({.kind = ControlKind::prepare_query});
    }
    if (now >= query_at_) {
        query_at_ = never;
        answers_due_at_ = now + time_to_answer;
        deliver({.kind = ControlKind::query_state});
    }
    const bool expired = answers_due_at_ != never && (all_have_answered || now >= answers_due_at_);
    if (expired) cancel();
    poller.wake_at(std::min({prepare_at_, query_at_, answers_due_at_}));
    return expired;
}

}  // namespace weir::mpiexec
