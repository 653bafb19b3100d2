#pragma once

#include <span>

#include "base/core/count.hpp"

namespace weir {

/// As memcpy, with stores that go past the caches where the processor has them.
void stream_bytes(std::span<const std::byte> from, std::byte* to);

/// The length from which the start of a buffer has left the last cache by the time that its end is written.
Count cache_overflow_bytes();

/// Whether a buffer of this length should be filled with `stream_bytes`. The C library decides by each call's length,
/// and in a virtual machine by the caches of the whole host.
inline bool overflows_cache(Count bytes) { return bytes > mib && bytes >= cache_overflow_bytes(); }

}  // namespace weir
