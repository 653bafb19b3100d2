#pragma once

#include <filesystem>

namespace weir::command {

inline std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// The folder that holds Weir's bin/ and lib/, wherever that was moved.
inline std::filesystem::path own_prefix() { return own_program().parent_path().parent_path(); }

}  // namespace weir::command
