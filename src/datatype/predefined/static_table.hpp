#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace weir::datatype {

/// A table that the compiler builds and that is never destroyed, since programs call MPI from their exit handlers.
template <class T, std::size_t size>
class StaticTable {
public:
    /// Each item is constructed from its row.
    template <class Row>
    constexpr explicit StaticTable(const std::array<Row, size>& rows) {
        for (std::size_t index = 0; index < size; ++index) std::construct_at(&slots_[index].item, rows[index]);
    }

    template <class Id>
    constexpr const T& operator[](Id id) const {
        return slots_[static_cast<std::size_t>(id)].item;
    }

private:
    union Slot {
        constexpr Slot() : unused() {}
        constexpr ~Slot() {}
        char unused;
        T item;
    };

    Slot slots_[size];
};

}  // namespace weir::datatype
