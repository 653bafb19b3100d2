#pragma once

#include "diagnosis/rank_report.hpp"
#include "p2p/standstill/deadlock_monitor.hpp"

// What one rank adds to a report.
namespace weir::diagnosis {

/// For a job that stands still. `own` is the calling thread's wait.
void report_rank_state(RankReport& report, p2p::WaitRecord& own);

/// Under WEIR_CHECK, at the end of the job: the messages and handles that are left.
void report_leftovers(RankReport& report);

}  // namespace weir::diagnosis
