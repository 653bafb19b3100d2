#pragma once

#include <memory>
#include <vector>

#include "base/error.hpp"
#include "comm/communicator.hpp"
#include "rma/board.hpp"
#include "transport/shared_memory.hpp"

namespace weir::rma {

enum class Flavor : std::uint8_t { created, allocated, dynamic, shared };

constexpr bool allocates(Flavor flavor) { return flavor == Flavor::allocated || flavor == Flavor::shared; }

/// What one rank asks of a new window.
struct Wish {
    Flavor flavor = Flavor::dynamic;
    /// Of a created window.
    void* base = nullptr;
    Count size = 0;
    Count displacement_unit = 1;
    /// May be null.
    const comm::Info* hints = nullptr;
};

/// One rank's part of a window. It is near if this process operates on it itself, and otherwise distant.
struct Part {
    Count size = 0;
    Count displacement_unit = 1;
    /// Null for a distant part.
    std::byte* base = nullptr;
    /// Null unless the part's rank is on this one's board, as that of every near part is.
    Board::Entry* entry = nullptr;
    bool mapped = false;

    [[nodiscard]] bool near() const { return mapped; }
};

/// Where the parts of a window lie. The ranks of a host share a board, and map each other's parts, where they can.
class Memory {
public:
    /// Collective, and it fails on all ranks or on none.
    Memory(comm::Communicator& comm, const Wish& wish);

    [[nodiscard]] const Part& part(int rank) const {
        const auto index = static_cast<std::size_t>(rank - first_nearby_);
        return index < nearby_.size() ? nearby_[index] : others_[others_.size() == 1 ? 0 : rank];
    }
    /// Where this process can load from a part, which in a shared window may be a distant one.
    [[nodiscard]] std::optional<std::byte*> address_of(int rank) const;
    /// For a part whose address the program is given: the child of a fork gets a copy of it.
    void pass_on_to_children(int rank);
    [[nodiscard]] const Board& board() const { return board_; }
    [[nodiscard]] bool one_board() const { return one_board_; }
    [[nodiscard]] bool all_near() const { return all_near_; }
    [[nodiscard]] bool contiguous() const { return contiguous_; }

private:
    struct Offer;
    struct Plan;

    [[nodiscard]] std::optional<Error> carry_out(comm::Communicator& comm, const Plan& plan);
    void make_block(const Plan& plan);
    void join_block(const comm::Communicator& comm, const Plan& plan, const transport::SharedAddress& place);
    void find_parts(const comm::Communicator& comm, const Plan& plan);
    void pass_on(std::span<std::byte> bytes);
    [[nodiscard]] Board::Entry* entries() const { return reinterpret_cast<Board::Entry*>(block_); }

    /// From the first rank that shares this one's block to the last.
    std::vector<Part> nearby_;
    int first_nearby_ = 0;
    /// For the rest: one for each rank of the window, or one for all if they are alike.
    std::vector<Part> others_;
    Board board_;
    bool shared_;
    bool one_board_ = false;
    bool all_near_ = false;
    bool contiguous_ = false;

    /// The board, and after it any parts that Weir allocated. The first of the ranks that share it owns it.
    std::byte* block_ = nullptr;
    /// The block of a rank that shares it with no other.
    std::unique_ptr<void, void (*)(void*)> private_block_{nullptr, std::free};
    /// Any other block, and the parts of other ranks that lie in their shared heaps.
    std::vector<std::unique_ptr<transport::SharedMemory>> shared_memory_;
};

}  // namespace weir::rma
