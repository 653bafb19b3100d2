#pragma once

#include <memory>
#include <vector>

#include "base/core/error.hpp"
#include "comm/communicator.hpp"
#include "rma/locks/lock_table.hpp"
#include "transport/shared_memory.hpp"

namespace weir::rma {

enum class Flavor : std::uint8_t { created, allocated, dynamic, shared };

constexpr bool allocates(Flavor flavor) { return flavor == Flavor::allocated || flavor == Flavor::shared; }

/// What one rank asks of a new window.
struct WindowSpec {
    Flavor flavor = Flavor::dynamic;
    /// Of a created window.
    void* base = nullptr;
    Count size = 0;
    Count displacement_unit = 1;
    /// May be null.
    const comm::Info* hints = nullptr;
};

/// One rank's part of a window. It is near if this process operates on it itself, and otherwise distant.
struct WindowPart {
    Count size = 0;
    Count displacement_unit = 1;
    /// Null for a distant part.
    std::byte* base = nullptr;
    /// Null unless the part's rank is on this one's board, as that of every near part is.
    LockTable::Entry* entry = nullptr;
    bool mapped = false;
};

/// Where the parts of a window lie. The ranks of a host share a board, and map each other's parts, where they can.
class WindowMemory {
public:
    /// Collective, and it fails on all ranks or on none.
    WindowMemory(comm::Communicator& comm, const WindowSpec& spec);

    [[nodiscard]] const WindowPart& part(int rank) const {
        const auto index = static_cast<std::size_t>(rank - first_host_rank_);
        return index < host_parts_.size() ? host_parts_[index] : other_parts_[other_parts_.size() == 1 ? 0 : rank];
    }
    /// Where this process can load from a part, which in a shared window may be a distant one.
    [[nodiscard]] std::optional<std::byte*> address_of(int rank) const;
    /// For a part whose address the program is given: the child of a fork gets a copy of it.
    void copy_on_fork(int rank);
    [[nodiscard]] const LockTable& lock_table() const { return lock_table_; }
    [[nodiscard]] bool one_lock_table() const { return one_lock_table_; }
    [[nodiscard]] bool all_mapped() const { return all_mapped_; }
    [[nodiscard]] bool contiguous() const { return contiguous_; }

private:
    struct PartInfo;
    struct ArenaPlan;

    [[nodiscard]] std::optional<Error> apply_plan(comm::Communicator& comm, const ArenaPlan& plan);
    void allocate_arena(const ArenaPlan& plan);
    void map_arena(const comm::Communicator& comm, const ArenaPlan& plan, const transport::SharedAddress& location);
    void find_parts(const comm::Communicator& comm, const ArenaPlan& plan);
    void add_fork_copy(std::span<std::byte> bytes);
    [[nodiscard]] LockTable::Entry* entries() const { return reinterpret_cast<LockTable::Entry*>(arena_); }

    /// From the first rank that shares this one's block to the last.
    std::vector<WindowPart> host_parts_;
    int first_host_rank_ = 0;
    /// For the rest: one for each rank of the window, or one for all if they are alike.
    std::vector<WindowPart> other_parts_;
    LockTable lock_table_;
    bool shared_;
    bool one_lock_table_ = false;
    bool all_mapped_ = false;
    bool contiguous_ = false;

    /// The board, and after it any parts that Weir allocated. The first of the ranks that share it owns it.
    std::byte* arena_ = nullptr;
    /// The block of a rank that shares it with no other.
    std::unique_ptr<void, void (*)(void*)> private_arena_{nullptr, std::free};
    /// Any other block, and the parts of other ranks that lie in their shared heaps.
    std::vector<std::unique_ptr<transport::SharedMemory>> shared_memory_;
};

}  // namespace weir::rma
