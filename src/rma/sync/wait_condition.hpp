#pragma once

#include <optional>
#include <string>

#include "base/os/os.hpp"
#include "comm/communicator.hpp"
#include "p2p/process.hpp"

namespace weir::rma {

using Description = FunctionRef<std::string()>;

/// Stands for a condition in the standstill report.
class WaitCondition final : public p2p::Request {
public:
    explicit WaitCondition(Description description, p2p::Request* needed = nullptr)
        : description_(description), needed_(needed) {
        mark_started();
    }

    void start() override { mark_started(); }
    [[nodiscard]] std::string describe() const override { return description_(); }
    [[nodiscard]] p2p::ReceiveRequest* as_receive() override {
        return needed_ != nullptr ? needed_->as_receive() : nullptr;
    }

private:
    Description description_;
    p2p::Request* needed_;
};

/// Waits in the engine's loop, and says whether it had to. `description` says what for, and `needed` is a
/// request without which it cannot end, if one is known.
template <class Done>
bool await(const Done& done, Description description, p2p::Request* needed = nullptr) {
    if (done()) return false;
    WaitCondition condition(description, needed);
    p2p::engine().wait_until(done, [&](FunctionRef<void(p2p::Request&)> visit) { visit(condition); });
    return true;
}

/// The same, up to a deadline if there is one. It says whether `done` holds.
bool await_until(FunctionRef<bool()> done, std::optional<os::Nanoseconds> deadline, Description description);

// The words of reports. `window` is a window's private communicator, whose name stands for the window. They count ranks
// as the rest of a report does, in the job.

inline std::string describe_lock(const comm::Communicator& window, int rank) {
    return text("the lock on rank {} of {}", window.group()[rank].rank, window.name);
}

inline std::string describe_call(const comm::Communicator& window, int rank, std::string_view call) {
    return text("rank {} to call {} on {}", window.group()[rank].rank, call, window.name);
}

inline std::string describe_service(const comm::Communicator& window, int rank) {
    return text("rank {} to serve an operation on {}", window.group()[rank].rank, window.name);
}

}  // namespace weir::rma
