#pragma once

#include <string>
#include <string_view>

// The files of WEIR_REPORT, which rank 0 writes.
namespace weir::diagnosis {

/// Throws if the path is not writable, so that the job fails at its start and not at its end.
void require_writable(const std::string& path);

/// `deadlock` is the job's deadlock report, or empty. A failure to write only warns, since the job's own work is done.
void write_job_report(const std::string& path, std::string_view reports, int ranks, std::string_view deadlock);

}  // namespace weir::diagnosis
