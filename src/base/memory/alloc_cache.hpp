#pragma once

#include <array>
#include <cstddef>
#include <new>

#include "base/core/count.hpp"

namespace weir {

/// Keeps the large blocks that were freed last. The allocator would return them to the kernel, and a loop that
/// allocates them again would then pay for a fault on every page. The global lock guards the cache.
class LargeAllocCache {
public:
    [[nodiscard]] static void* allocate(std::size_t bytes) {
        return bytes < min_bytes || count_ == 0 ? ::operator new(bytes) : reuse_or_allocate(bytes);
    }
    static void free(void* memory, std::size_t bytes) noexcept {
        (bytes < min_bytes) || (bytes > capacity_) ? ::operator delete(memory) : insert(memory, bytes);
    }

    /// Frees the oldest blocks until at most `bytes` are cached. The capacity starts at zero.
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

/// Free lists by size class, of bounded total size, for requests and coroutine frames. The global lock guards them.
class SmallAllocCache {
public:
    static void* allocate(std::size_t bytes) {
        if (bytes > largest_block) return LargeAllocCache::allocate(bytes);
        Block*& head = free_lists_[size_class(bytes)];
        if (head == nullptr) return ::operator new(block_size(bytes));
        Block* block = head;
        head = block->next;
        cached_bytes_ -= block_size(bytes);
        return block;
    }

    static void free(void* memory, std::size_t bytes) noexcept {
        if (bytes > largest_block) return LargeAllocCache::free(memory, bytes);
        if (cached_bytes_ + bytes > max_cached_bytes) return ::operator delete(memory);
        Block*& head = free_lists_[size_class(bytes)];
        head = new (memory) Block{head};
        cached_bytes_ += block_size(bytes);
    }

private:
    static constexpr std::size_t granularity = 16;
    static constexpr std::size_t largest_block = 4096;
#ifdef WEIR_SANITIZED
    /// Reuse would hide a use after free.
    static constexpr std::size_t max_cached_bytes = 1;
#else
    static constexpr std::size_t max_cached_bytes = 128 * 1024;
#endif

    struct Block {
        Block* next;
    };

    static constexpr std::size_t size_class(std::size_t bytes) { return (bytes + granularity - 1) / granularity; }
    static constexpr std::size_t block_size(std::size_t bytes) { return size_class(bytes) * granularity; }

    static inline std::array<Block*, largest_block / granularity + 1> free_lists_{};
    static inline std::size_t cached_bytes_ = 0;
};

/// A base for classes whose objects come from the SmallAllocCache.
struct CacheAllocated {
    static void* operator new(std::size_t bytes) { return SmallAllocCache::allocate(bytes); }
    static void operator delete(void* memory, std::size_t bytes) noexcept { SmallAllocCache::free(memory, bytes); }
};

}  // namespace weir
