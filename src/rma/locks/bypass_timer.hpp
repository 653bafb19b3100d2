#pragma once

#include <algorithm>
#include <cstdint>

#include "base/os/os.hpp"

namespace weir::rma {

/// How long a request that could be granted stays behind an earlier one that cannot. Staying behind keeps the earlier
/// request from starving, but the holders that it waits for may themselves wait for the later one. So when the patience
/// runs out, the later requests pass. The holders at the first such time are the *elders*.
///
/// The patience grows each time that the elders leave, until it outlasts any holder that depends on nobody. It grows
/// little if they leave as soon as the others have passed, since they then did depend on those. It works when zeroed.
class BypassTimer {
public:
    [[nodiscard]] os::Nanoseconds delay() const { return min_delay + growth_; }
    /// The elders have stayed so long that keeping others back is of no use until they leave.
    [[nodiscard]] bool exhausted() const { return bypasses_ >= max_bypasses; }

    /// True if the present holders become the elders.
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
