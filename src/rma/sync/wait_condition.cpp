#include "rma/sync/wait_condition.hpp"

#include "base/call.hpp"
#include "p2p/process.hpp"

namespace weir::rma {

bool await_until(FunctionRef<bool()> done, std::optional<os::Nanoseconds> deadline, Description description) {
    if (!deadline) {
        await(done, description);
        return true;
    }
    // The engine's loop has no timeout, and would count this rank as blocked though it is going to act.
    constexpr os::Nanoseconds before_sleep = 2 * os::millisecond;
    constexpr os::Nanoseconds sleep_time = 100 * os::microsecond;
    for (const os::Nanoseconds start = os::now(); !done(); p2p::engine().progress(true)) {
        const os::Nanoseconds now = os::now();
        if (now >= *deadline) return false;
        if (now - start < before_sleep) continue;
        const Call::Pause pause;
        os::sleep_for(sleep_time);
    }
    return true;
}

}  // namespace weir::rma
