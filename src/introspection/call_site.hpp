#pragma once

#include <cstdint>
#include <string>

// Where in the program MPI was called.
namespace weir::introspection {

/// An address in a program or a library. It means the same in every process that has loaded that file.
using CallSite = std::uint64_t;
inline constexpr int call_site_bits = 46;
inline constexpr CallSite no_call_site = 0;

/// The innermost caller that is no part of MPI's libraries. It takes microseconds, and reads no file.
CallSite find_call_site() noexcept;

/// As in "exchange_halo (halo.c:88)", or "exchange_halo (solver+0x11a9)" where there is no debug information.
/// The first call for a file reads all of its information, and keeps it, so it is for failures.
std::string call_site_text(CallSite call_site);

}  // namespace weir::introspection
