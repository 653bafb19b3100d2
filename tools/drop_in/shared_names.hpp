#pragma once

/// What mpiexec, the audit module and the preloaded library agree on.
namespace weir::drop_in {

/// The end of the module's entry in LD_AUDIT. The module stands beside Weir's libraries, and so marks their folder.
constexpr char module_file[] = "/weir-drop-in.so";

/// A restarted process finds the variables that it was meant to have under their names with this in front.
constexpr char saved_prefix[] = "_WEIR_SAVED_";
/// The file that it executed, and the name that it had, which for a script is not its interpreter's.
constexpr char program_variable[] = "_WEIR_PROGRAM";
constexpr char name_variable[] = "_WEIR_NAME";
/// It is set if SIGTRAP is blocked only for the restart.
constexpr char trap_variable[] = "_WEIR_TRAP";

}  // namespace weir::drop_in
