#include "base/cpu/streaming_copy.hpp"

#include <algorithm>
#include <cstdint>

#include "base/cpu/copy_bytes.hpp"
#include "base/cpu/topology.hpp"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace weir {

#if defined(__x86_64__)
namespace {

/// It loads all before it stores any, since a load waits for an earlier store to the same place in any page.
template <std::size_t bytes>
[[gnu::always_inline]] inline void stream_lines(const std::byte* from, std::byte* to) {
    constexpr std::size_t count = bytes / sizeof(__m128i);
    __m128i vectors[count];
#pragma GCC unroll 16
    for (std::size_t at = 0; at < count; ++at)
        vectors[at] = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + at);
#pragma GCC unroll 16
    for (std::size_t at = 0; at < count; ++at) _mm_stream_si128(reinterpret_cast<__m128i*>(to) + at, vectors[at]);
}

}  // namespace
#endif

void stream_bytes(std::span<const std::byte> from, std::byte* to) {
    std::size_t done = 0;
#if defined(__x86_64__)
    constexpr std::size_t batch = 4 * cache_line;
    constexpr std::size_t ahead = 2 * kib;
    done = std::min<std::size_t>(-reinterpret_cast<std::uintptr_t>(to) % cache_line, from.size());
    copy_bytes(from.first(done), to);
    for (; done + batch <= from.size(); done += batch) {
        if (done + ahead + batch <= from.size()) {
#pragma GCC unroll 4
            for (std::size_t at = 0; at < batch; at += cache_line) __builtin_prefetch(&from[done + ahead + at], 0, 2);
        }
        stream_lines<batch>(&from[done], to + done);
    }
    for (; done + cache_line <= from.size(); done += cache_line) stream_lines<cache_line>(&from[done], to + done);
    // A later store that publishes the data is not ordered after these by itself.
    _mm_sfence();
#endif
    copy_bytes(from.subspan(done), to + done);
}

Count cache_overflow_bytes() {
    // The source takes room too, and so do other ranks.
    constexpr Count share = 3;
    static const Count bytes = cpu::cache_size(3).value_or(INT64_MAX) / share;
    return bytes;
}

}  // namespace weir
