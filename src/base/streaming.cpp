#include "base/streaming.hpp"

#include <algorithm>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/limits.hpp"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace weir {

void stream_bytes(std::span<const std::byte> from, std::byte* to) {
    std::size_t done = 0;
#if defined(__x86_64__)
    done = std::min<std::size_t>(-reinterpret_cast<std::uintptr_t>(to) % cache_line, from.size());
    copy_bytes(from.first(done), to);
    constexpr std::size_t ahead = 2 * kib;
    for (; done + cache_line <= from.size(); done += cache_line) {
        if (done + ahead < from.size()) __builtin_prefetch(&from[done + ahead], 0, 2);
#pragma GCC unroll 4
        for (std::size_t at = 0; at < cache_line; at += sizeof(__m128i)) {
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + done + at),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[done + at])));
        }
    }
    // A later store that publishes the data is not ordered after these by itself.
    _mm_sfence();
#endif
    copy_bytes(from.subspan(done), to + done);
}

Count cache_overflow_bytes() {
    // The source takes room too, and so do other ranks.
    constexpr Count share = 3;
    static const Count bytes = limits::last_cache().value_or(INT64_MAX) / share;
    return bytes;
}

}  // namespace weir
