#pragma once

#include <cstdint>

namespace weir::transport {

/// From where a process may be reached.
enum class ListenScope : std::uint8_t { host, anywhere };

}  // namespace weir::transport
