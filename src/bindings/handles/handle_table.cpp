#include "bindings/handles/handle_table.hpp"

#include <cstdlib>
#include <new>
#include <utility>

#include "base/core/error.hpp"

namespace weir::bindings {

void HandleTable::grow() {
    constexpr std::uint32_t first_size = 32;
    const std::uint32_t old_size = entries_ == &no_entry ? 0 : mask_ + 1;
    if (old_size > number_mask) {
        throw Error(ErrorClass::no_mem, text("{} handles of this kind are in use, all that 32 bits can name", old_size),
                    "free or complete those that are no longer needed");
    }
    const std::uint32_t size = old_size == 0 ? first_size : 2 * old_size;
    // realloc moves a large table's pages, so the old and the new table do not take memory together.
    void* grown = std::realloc(old_size == 0 ? nullptr : entries_, size * sizeof(Entry));
    if (grown == nullptr) throw std::bad_alloc();
    entries_ = static_cast<Entry*>(grown);
    mask_ = size - 1;

    // The table was full. Each old entry has two places now, and the one that its handle does not choose is free.
    for (std::uint32_t index = size; index-- > old_size;) {
        std::uint32_t vacant = index;
        std::uint32_t last_number = index - size;
        if (old_size != 0) {
            const Entry live = entries_[index - old_size];
            entry_of(live.handle) = live;
            last_number = static_cast<std::uint32_t>(live.handle) - old_size;
            vacant = last_number & mask_;
        }
        entries_[vacant] = {nullptr, make_handle(last_number), std::exchange(first_free_, vacant)};
    }
}

}  // namespace weir::bindings
