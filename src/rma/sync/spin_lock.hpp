#pragma once

#include <atomic>

namespace weir::rma {

/// Makes the accumulates on one rank's memory atomic, whichever process runs them. One guard for all types and lengths
/// costs a single number one atomic instruction, and lets long accumulates use vector instructions.
/// Its holder never waits, so others spin for it. It is free when zeroed, and works in shared memory.
class SpinLock {
public:
    void lock() {
        if (taken_.exchange(true, std::memory_order_acquire)) [[unlikely]]
            wait_and_lock();
    }
    void unlock() { taken_.store(false, std::memory_order_release); }

private:
    void wait_and_lock();

    std::atomic<bool> taken_{};
};

}  // namespace weir::rma
