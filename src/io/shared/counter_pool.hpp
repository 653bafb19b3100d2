#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/core/count.hpp"
#include "base/memory/ref.hpp"
#include "transport/shared_memory.hpp"

namespace weir::io {

/// The counters that the ranks of one file share, in a cache line of their own.
using CounterArray = std::array<std::atomic<Count>, cache_line / sizeof(Count)>;

/// A shared-memory segment with the counters of many files. A host allows few segments, so a process creates one pool
/// for thousands of files, maps another process's pool only once, and unmaps a pool with the last file that uses it.
class CounterPool final : public RefCounted {
public:
    /// A pool of this process that has a free slot, or the pool with this id. Both throw if the kernel refuses.
    [[nodiscard]] static Ref<CounterPool> with_free_slot();
    [[nodiscard]] static Ref<CounterPool> map(int id);
    ~CounterPool() override;

    [[nodiscard]] int id() const { return memory_->address.segment; }
    [[nodiscard]] CounterArray& at(Count slot) const;

    /// Only for the pool's creator. The counters of a slot start as zero.
    [[nodiscard]] Count take_slot();
    void return_slot(Count slot) { free_slots_.push_back(static_cast<std::uint16_t>(slot)); }

private:
    explicit CounterPool(std::unique_ptr<transport::SharedMemory> memory);

    std::unique_ptr<transport::SharedMemory> memory_;
    /// Empty in the pool of another process.
    std::vector<std::uint16_t> free_slots_;
};

}  // namespace weir::io
