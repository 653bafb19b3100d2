#pragma once

#include <string>
#include <vector>

namespace weir::command {

struct DoctorOptions {
    /// With none, it examines the host.
    std::vector<std::string> programs;
    bool json = false;
};

/// Fails if it finds a problem.
int run_doctor(const DoctorOptions& options);

}  // namespace weir::command
