#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/memory/alloc_cache.hpp"
#include "base/memory/budget.hpp"

namespace weir::io {

/// A buffer that is charged to the budget in full from the start, but allocated only as far as it is used.
class IoBuffer {
public:
    /// Every budget grants this much, as part of the fixed floor.
    static constexpr Count min_bytes = 128 * kib;

    /// Above `min_bytes`, takes at most half of what the budget has left, since messages need memory too.
    IoBuffer(Budget& budget, Count wanted)
        : charge_(budget, Budget::Use::scratch, std::min(wanted, std::max(min_bytes, budget.available() / 2))) {}
    ~IoBuffer() { free(); }

    [[nodiscard]] Count size() const { return charge_.bytes(); }

    /// Memory for `bytes`, at most `size()`. The old contents are lost if the buffer has to grow.
    std::byte* memory(Count bytes) {
        if (bytes > allocated_) {
            free();
            memory_ = static_cast<std::byte*>(LargeAllocCache::allocate(bytes));
            allocated_ = bytes;
        }
        return memory_;
    }

private:
    void free() { LargeAllocCache::free(std::exchange(memory_, nullptr), std::exchange(allocated_, 0)); }

    BudgetCharge charge_;
    Count allocated_ = 0;
    std::byte* memory_ = nullptr;
};

}  // namespace weir::io
