#pragma once

#include <algorithm>
#include <chrono>

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/util/poller.hpp"

namespace weir::mpiexec {

/// Implements -timeout: sends prepare_query shortly before the limit, and query_state at the limit.
class JobTimeout {
public:
    /// Zero is no limit.
    explicit JobTimeout(std::chrono::seconds limit) {
        if (limit.count() == 0) return;
        query_at_ = Clock::now() + limit;
        // Ranks that are still starting would miss an earlier prepare_query.
        prepare_at_ = query_at_ - std::min(time_to_prepare, std::chrono::milliseconds(limit) * 3 / 4);
    }

    /// Sends the messages that are due. Returns true once, when all ranks have replied or have had time to.
    [[nodiscard]] bool tick(Poller& poller, const MessageHandler& deliver, bool all_have_replied) {
        const TimePoint now = Clock::now();
        if (now >= prepare_at_) {
            prepare_at_ = never;
            deliver({.kind = ControlKind::prepare_query});
        }
        if (now >= query_at_) {
            query_at_ = never;
            replies_due_at_ = now + time_to_reply;
            deliver({.kind = ControlKind::query_state});
        }
        const bool expired = replies_due_at_ != never && (all_have_replied || now >= replies_due_at_);
        if (expired) cancel();
        poller.wake_at(std::min({prepare_at_, query_at_, replies_due_at_}));
        return expired;
    }

    /// The time until the limit. The count fits in an int, even with no limit.
    [[nodiscard]] std::chrono::seconds left() const {
        using std::chrono::seconds;
        if (replies_due_at_ != never) return seconds(0);
        return std::clamp(std::chrono::floor<seconds>(query_at_ - Clock::now()), seconds(0), seconds(INT32_MAX));
    }

    void cancel() { prepare_at_ = query_at_ = replies_due_at_ = never; }

private:
    /// The time that a rank needs to resolve its call site.
    static constexpr std::chrono::milliseconds time_to_prepare{1500};
    static constexpr std::chrono::seconds time_to_reply{2};

    TimePoint prepare_at_ = never;
    TimePoint query_at_ = never;
    TimePoint replies_due_at_ = never;
};

}  // namespace weir::mpiexec
