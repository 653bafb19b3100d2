#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>

#include "base/core/text_fields.hpp"
#include "base/os/os.hpp"

namespace weir::command {

inline std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// The folder that holds Weir's bin/ and lib/, wherever that was moved.
inline std::filesystem::path own_prefix() { return own_program().parent_path().parent_path(); }

/// The program that a shell would run under this name.
inline std::optional<std::filesystem::path> find_on_path(std::string_view name) {
    for (std::string_view folders = os::env_value("PATH"); !folders.empty();) {
        std::filesystem::path file = std::filesystem::path(take_field(folders, ':')) / name;
        if (access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file)) return file;
    }
    return std::nullopt;
}

}  // namespace weir::command
