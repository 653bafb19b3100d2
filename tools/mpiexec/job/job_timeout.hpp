#pragma once

#include <chrono>

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/util/poller.hpp"

namespace weir::mpiexec {

/// The steps of -timeout: ranks are alerted shortly before it, and asked where they stand when it has come.
class JobTimeout {
public:
    /// Zero is no limit.
    explicit JobTimeout(std::chrono::seconds limit);

    /// Takes the steps that are due. Returns true once, when all have answered or have had time to.
    [[nodiscard]] bool tick(Poller& poller, const MessageHandler& deliver, bool all_have_answered);
    /// It fits in an int, with no limit too.
    [[nodiscard]] std::chrono::seconds left() const;
    void cancel() { prepare_at_ = query_at_ = answers_due_at_ = never; }

private:
    TimePoint prepare_at_ = never;
    TimePoint query_at_ = never;
    TimePoint answers_due_at_ = never;
};

}  // namespace weir::mpiexec
