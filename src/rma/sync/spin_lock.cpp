#include "rma/sync/spin_lock.hpp"

#include "base/core/count.hpp"
#include "base/os/os.hpp"

namespace weir::rma {

void SpinLock::wait_and_lock() {
    // A holder that outlasts the spins has lost its core. A holder that outlasts the yields may be in a debugger.
    constexpr Count spins = 128;
    constexpr Count yields = 1024;
    for (Count attempt = 0; taken_.load(std::memory_order_relaxed) || taken_.exchange(true); ++attempt) {
        if (attempt < spins) {
            os::cpu_relax();
        } else if (attempt < spins + yields) {
            os::yield();
        } else {
            os::sleep_for(100 * os::microsecond);
        }
    }
}

}  // namespace weir::rma
