#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "base/core/count.hpp"

namespace weir {

/// A view of counts or displacements as the user passed them: 32 or 64 bits wide.
class CountArray {
public:
    CountArray() = default;
    template <class Integer>
    CountArray(const Integer* values, Count size)
        : values_(values), size_(size), wide_(sizeof(Integer) == sizeof(Count)) {
        static_assert(sizeof(Integer) == sizeof(Count) || sizeof(Integer) == sizeof(int));
    }
    CountArray(std::span<const int> values) : CountArray(values.data(), static_cast<Count>(values.size())) {}
    CountArray(std::span<const Count> values) : CountArray(values.data(), static_cast<Count>(values.size())) {}

    [[nodiscard]] Count size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] bool wide() const { return wide_; }
    [[nodiscard]] const void* data() const { return values_; }

    [[nodiscard]] Count operator[](Count index) const {
        if (!wide_) return static_cast<const int*>(values_)[index];
        // The user's array may be of long or of long long, which must not alias.
        Count value = 0;
        std::memcpy(&value, static_cast<const std::byte*>(values_) + index * sizeof(Count), sizeof(Count));
        return value;
    }

private:
    const void* values_ = nullptr;
    Count size_ = 0;
    bool wide_ = false;
};

}  // namespace weir
