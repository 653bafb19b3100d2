#pragma once

#include <array>
#include <cstddef>

#include "base/core/count.hpp"

namespace weir {

/// Keeps the long blocks that were freed last. The allocator would give them back to the kernel, and a loop that takes
/// them again would then pay for a fault on every page. The engine's lock guards it.
class LargeAllocCache {
public:
    [[nodiscard]] static void* allocate(std::size_t bytes) {
        return bytes < min_bytes || count_ == 0 ? ::operator new(bytes) : reuse_or_allocate(bytes);
    }
    static void free(void* memory, std::size_t bytes) noexcept {
        bytes<min_bytes || bytes> capacity_ ? ::operator delete(memory) : insert(memory, bytes);
    }

    /// Frees what is kept beyond this. It starts at zero.
    static void set_capacity(Count bytes) noexcept;

private:
    static constexpr std::size_t min_bytes = 8 * kib;

    struct Block {
        void* memory;
        std::size_t bytes;
    };

    static void* reuse_or_allocate(std::size_t bytes);
    static void insert(void* memory, std::size_t bytes) noexcept;
    static void* take(std::size_t index) noexcept;

    /// Oldest first.
    static inline std::array<Block, 64> blocks_{};
    static inline std::size_t count_ = 0;
    static inline std::size_t bytes_ = 0;
    static inline std::size_t capacity_ = 0;
};

}  // namespace weir
