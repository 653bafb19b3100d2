#pragma once

// Turns the arguments of a collective into the views (buffers and blocks) that its algorithm takes.

#include <array>
#include <vector>

#include "bindings/arguments.hpp"
#include "coll/core/blocks.hpp"

namespace weir::calls {

/// Which of a collective's three forms was called, with the arguments that only that form has.
struct FormArgs {
    enum Mode : std::uint8_t { blocking, nonblocking, persistent };

    Mode mode = blocking;
    /// Unset in the blocking form.
    RequestSlot request{};
    const comm::Info* hints = nullptr;
};

/// Keeps alive the datatypes, operation and block lists that a collective's views point to. A move leaves views valid.
class KeepAlive {
public:
    /// The user may free a datatype or an operation while a collective uses it.
    void keep(const RefCounted& object) {
        for (Ref<const RefCounted>& kept : first_objects_) {
            if (!kept) kept = &object;
            if (kept.get() == &object) return;
        }
        if (more_objects_.empty() || more_objects_.back().get() != &object) more_objects_.emplace_back(&object);
    }

    datatype::Buffer keep(const datatype::Buffer& buffer) {
        keep(*buffer.type);
        return buffer;
    }

    coll::Blocks keep(std::vector<datatype::Buffer> list) { return coll::Blocks(lists_.emplace_back(std::move(list))); }

private:
    std::array<Ref<const RefCounted>, 2> first_objects_;
    std::vector<Ref<const RefCounted>> more_objects_;
    std::vector<std::vector<datatype::Buffer>> lists_;
};

/// The unchecked arguments that describe one block for each rank or neighbour, in the plain, v or w form.
class LazyBlocks {
public:
    LazyBlocks(const LazyBuffer& first) : base_(first.base()), first_(&first) {}
    LazyBlocks(const void* base, const LazyCounts& counts, const LazyCounts& displacements, const LazyDatatype& type)
        : base_(base), counts_(&counts), displacements_(&displacements), type_(&type) {}
    LazyBlocks(const void* base, const LazyCounts& counts, const LazyCounts& displacements, const LazyDatatypes& types)
        : base_(base), counts_(&counts), displacements_(&displacements), types_(&types) {}

    [[nodiscard]] bool in_place() const { return base_ == MPI_IN_PLACE; }
    [[nodiscard]] bool plain() const { return first_ != nullptr; }
    [[nodiscard]] coll::Blocks get(int blocks, const char* name, KeepAlive& keep_alive) const;

private:
    [[nodiscard]] coll::Blocks get_listed(int blocks, const char* name, KeepAlive& keep_alive) const;

    const void* base_;
    const LazyBuffer* first_ = nullptr;
    const LazyCounts* counts_ = nullptr;
    const LazyCounts* displacements_ = nullptr;
    const LazyDatatype* type_ = nullptr;
    const LazyDatatypes* types_ = nullptr;
};

}  // namespace weir::calls
