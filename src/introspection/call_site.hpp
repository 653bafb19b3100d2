#pragma once

#include <cstdint>
#include <string>

// Finds where in the program MPI was called, by unwinding the stack, and turns the address into a file and a line.
namespace weir::introspection {

/// An address in a program or a library, encoded so that it is valid in every process that has loaded the same file.
using CallSite = std::uint64_t;
inline constexpr int call_site_bits = 46;
inline constexpr CallSite no_call_site = 0;

/// The innermost caller outside MPI's libraries. Takes microseconds, and reads no file.
CallSite find_call_site() noexcept;

/// As in "exchange_halo (halo.c:88)", or "exchange_halo (solver+0x11a9)" where there is no debug information.
/// The first call for a file reads and keeps all of the file's debug information, so use this only for reports.
std::string call_site_text(CallSite call_site);

}  // namespace weir::introspection
