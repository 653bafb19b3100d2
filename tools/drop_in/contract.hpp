#pragma once

#include <cstddef>

/// What mpiexec puts in a rank's environment, and the audit module reads there.
namespace weir::drop_in {

/// The end of the module's entry in LD_AUDIT. It stands beside Weir's libraries.
constexpr char module_file[] = "/weir-drop-in.so";

/// Under any audit module, glibc lays out thread-local storage before it has loaded the program's libraries. Those
/// that need a fixed place in it, as jemalloc does, must then fit in the room that this entry of GLIBC_TUNABLES keeps.
/// Its value has a fixed number of hexadecimal digits, so the module can raise it in place.
constexpr char tls_room_tunable[] = "glibc.rtld.optional_static_tls=";
constexpr int tls_room_digits = 8;
/// Enough for allocators. Every thread's stack gives up this much, so more is kept only where it is needed.
constexpr std::size_t usual_tls_room = 4096;

}  // namespace weir::drop_in
