#pragma once

namespace weir::command {

struct SettingsOptions {
    bool verbose = false;
    bool json = false;
};

/// Fails, after showing them all, if any value would stop MPI_Init.
int show_settings(const SettingsOptions& options);

}  // namespace weir::command
