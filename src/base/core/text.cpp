#define FMT_HEADER_ONLY
// Keeps C++'s locales out of the library, where they would cause half of the loader's relocations.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#include "base/core/text.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace weir {

std::string vtext(fmt::string_view pattern, fmt::format_args arguments) { return fmt::vformat(pattern, arguments); }

std::string size_text(Count bytes) {
    if (bytes < kib) return text("{} bytes", bytes);
    const auto [unit, name] = bytes < mib   ? std::pair(kib, "KiB")
                              : bytes < gib ? std::pair(mib, "MiB")
                                            : std::pair(gib, "GiB");
    if (bytes % unit == 0) return text("{} {}", bytes / unit, name);
    return text("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit), name);
}

void print_stderr(std::string_view lines) noexcept {
    // There is nowhere to report that standard error failed.
    if (std::fwrite(lines.data(), 1, lines.size(), stderr) == lines.size()) std::fflush(stderr);
}

}  // namespace weir
