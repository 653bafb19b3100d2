#pragma once

#include <string>

namespace weir::command {

struct TopOptions {
    /// The start of a job's id, or the process id of a rank or of its launcher. Empty: every job.
    std::string job;
    double interval = 1;
    bool once = false;
    bool json = false;
    bool call_sites = false;
};

int show_top(const TopOptions& options);

}  // namespace weir::command
