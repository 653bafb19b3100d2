#pragma once

#include <string>
#include <string_view>

// The files of WEIR_REPORT, which rank 0 writes.
namespace weir::diagnosis {

/// Throws at the start of the job what would otherwise be found at its end.
void require_writable(const std::string& path);

/// `deadlock` is that report, if the job ends with one. A failure is a warning: the job's own work is done.
void write_job_report(const std::string& path, std::string_view reports, int ranks, std::string_view deadlock);

}  // namespace weir::diagnosis
