#pragma once

#include <algorithm>
#include <cstdint>

#include "base/os/os.hpp"

namespace weir::rma {

/// How long a grantable lock request stays queued behind an earlier, blocked request. Queueing keeps the earlier
/// request from starving, but the lock's holders may be waiting for the later request. So when the delay expires, later
/// requests bypass the earlier request. The holders at the first bypass are the *old holders*. Valid when zeroed.
///
/// The delay grows each time the old holders leave, until it outlasts any holder that waits for no other request. If
/// the old holders leave right after the bypass, they did depend on the later requests, and the delay grows little.
class BypassTimer {
public:
    [[nodiscard]] os::Nanoseconds delay() const { return min_delay + growth_; }
    /// Whether the old holders have stayed so long that delaying other requests is useless until they leave.
    [[nodiscard]] bool exhausted() const { return bypasses_ >= max_bypasses; }

    /// Counts a bypass. Returns true for the first bypass, which makes the current holders the old holders.
    bool expire(os::Nanoseconds now) {
        if (bypasses_++ > 0) return false;
        first_bypass_ = now;
        return true;
    }
    void on_old_holders_left(os::Nanoseconds now) {
        growth_ += std::min(delay(), 2 * (now - first_bypass_));
        bypasses_ = 0;
    }

private:
    static constexpr os::Nanoseconds min_delay = os::millisecond;
    static constexpr std::uint32_t max_bypasses = 8;

    os::Nanoseconds growth_ = 0;
    os::Nanoseconds first_bypass_ = 0;
    std::uint32_t bypasses_ = 0;
};

}  // namespace weir::rma
