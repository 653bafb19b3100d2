#pragma once

#include "p2p/deadlock/deadlock_monitor.hpp"

// The texts that explain a deadlock or a standstill. `reports` holds the report lines of a job of `ranks` ranks.
namespace weir::diagnosis {

/// With `held`, the job stays alive. Unless `all_wait`, the proof is that a rank waits for a rank in MPI_Finalize.
std::string deadlock_report(std::string_view reports, int ranks, bool held, bool all_wait);
std::string standstill_warning(std::string_view reports, int ranks);
/// Prints the deadlock of the calling thread's `wait` for a finalized rank, without asking the other ranks.
void report_finalized_partner(p2p::WaitRecord& wait, int partner);

}  // namespace weir::diagnosis
