#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "datatype/typemap/layout.hpp"

namespace weir::io {

/// Which bytes of a file domain hold data, one bit each. A byte count would not do, since ranks' writes may overlap.
class CoverageBitmap {
public:
    static constexpr Count bytes_for(Count size) { return round_up(size, word_bits) / 8; }

    /// `memory` has `bytes_for(size)` bytes, and is aligned for 64-bit words.
    CoverageBitmap(std::byte* memory, Count size) : words_(reinterpret_cast<std::uint64_t*>(memory)), size_(size) {}

    void clear() { std::fill_n(words_, round_up(size_, word_bits) / word_bits, 0); }

    void add(const datatype::Runs& runs) {
        for (Count index = 0; index < runs.count; ++index) add(runs.offset + index * runs.stride, runs.size);
    }

    /// The first covered or uncovered byte from `offset` on. Both return the size if there is no such byte.
    [[nodiscard]] Count next_data(Count offset) const { return next(offset, 0); }
    [[nodiscard]] Count next_hole(Count offset) const { return next(offset, all_bits); }

private:
    static constexpr Count word_bits = 64;
    static constexpr std::uint64_t all_bits = ~std::uint64_t{0};

    void add(std::uint64_t offset, std::uint64_t bytes) {
        const std::uint64_t last = offset + bytes - 1;
        std::uint64_t bits = all_bits << offset % word_bits;
        std::uint64_t* word = words_ + offset / word_bits;
        for (; word < words_ + last / word_bits; ++word) *word |= std::exchange(bits, all_bits);
        *word |= bits & all_bits >> (word_bits - 1 - last % word_bits);
    }

    [[nodiscard]] Count next(Count offset, std::uint64_t flip) const {
        for (; offset < size_; offset = round_up(offset + 1, word_bits)) {
            const std::uint64_t bits = (words_[offset / word_bits] ^ flip) >> offset % word_bits;
            if (bits != 0) return std::min(size_, offset + std::countr_zero(bits));
        }
        return size_;
    }

    std::uint64_t* words_;
    Count size_;
};

}  // namespace weir::io
