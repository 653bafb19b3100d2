#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/core/count.hpp"
#include "base/memory/ref.hpp"
#include "transport/shared_memory.hpp"

namespace weir::io {

/// The words that the ranks of one file share. They have a cache line to themselves.
using CounterArray = std::array<std::atomic<Count>, cache_line / sizeof(Count)>;

/// A segment with the words of many files. A host allows few segments, so a process makes one for thousands of files,
/// maps one of another process once, and lets go of it with the last file that uses it.
class CounterPool final : public RefCounted {
public:
    /// One of this process's that has a free slot. Both throw if the host refuses the segment.
    [[nodiscard]] static Ref<CounterPool> with_free_slot();
    [[nodiscard]] static Ref<CounterPool> map(int id);
    ~CounterPool() override;

    [[nodiscard]] int id() const { return memory_->address.segment; }
    [[nodiscard]] CounterArray& at(Count slot) const;

    /// For the process that made it. The words of a slot start as zero.
    [[nodiscard]] Count take_slot();
    void return_slot(Count slot) { free_slots_.push_back(static_cast<std::uint16_t>(slot)); }

private:
    explicit CounterPool(std::unique_ptr<transport::SharedMemory> memory);

    std::unique_ptr<transport::SharedMemory> memory_;
    /// Empty in the pool of another process.
    std::vector<std::uint16_t> free_slots_;
};

}  // namespace weir::io
