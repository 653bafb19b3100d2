#pragma once

#include <atomic>

namespace weir::rma {

/// A test-and-test-and-set lock for sections that never wait. The lock is free when zeroed, and works in shared memory.
/// As the accumulate lock, it makes accumulates on a rank's part atomic, whichever process runs them. With one lock for
/// all types and lengths, a single number costs one atomic instruction, and long accumulates can be vectorised.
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
