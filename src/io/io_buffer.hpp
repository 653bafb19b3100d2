#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/memory/alloc_cache.hpp"
#include "p2p/process.hpp"

namespace weir::io {

/// A buffer that is charged to the budget from the start, and allocated only as far as it is used.
class IoBuffer {
public:
    /// What any budget grants, within the fixed floor.
    static constexpr Count min_bytes = 128 * kib;

    /// It takes at most half of what the budget has left, since messages need some too.
    explicit IoBuffer(Count wanted)
        : size_(std::min(wanted, std::max(min_bytes, p2p::engine().budget().available() / 2))) {
        p2p::engine().budget().charge(Budget::Use::scratch, size_);
    }
    IoBuffer(const IoBuffer&) = delete;
    IoBuffer& operator=(const IoBuffer&) = delete;
    ~IoBuffer() {
        free();
        p2p::engine().budget().refund(Budget::Use::scratch, size_);
    }

    [[nodiscard]] Count size() const { return size_; }

    /// Memory for at most `size()` bytes. What it held is lost if it has to grow.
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

    Count size_;
    Count allocated_ = 0;
    std::byte* memory_ = nullptr;
};

}  // namespace weir::io
