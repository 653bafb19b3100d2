#pragma once

#include "p2p/deadlock/deadlock_monitor.hpp"

// The texts that explain a deadlock or a standstill. Detection is not here, but in p2p/deadlock/.
// `reports` holds the report lines of a job of `ranks` ranks.
namespace weir::diagnosis {

/// `held`: the job stays alive for a debugger.
/// `all_wait`: every rank is blocked. Otherwise the deadlock is that one rank waits for a rank in MPI_Finalize.
std::string deadlock_report(std::string_view reports, int ranks, bool held, bool all_wait);
std::string standstill_warning(std::string_view reports, int ranks);
/// Prints the deadlock of the calling thread's `wait` for a finalized rank, without asking the other ranks.
void report_finalized_partner(p2p::WaitRecord& wait, int partner);

}  // namespace weir::diagnosis
