#pragma once

#include <string>
#include <string_view>

// Rank 0's reports, from the accounts of all `ranks`.
namespace weir::diagnosis {

/// With `held`, the job stays alive. Unless `all_wait`, the proof is that a rank waits for one in MPI_Finalize.
std::string deadlock_report(std::string_view reports, int ranks, bool held, bool all_wait);
std::string standstill_warning(std::string_view reports, int ranks);
/// Empty if nothing is left.
std::string leftovers_warning(std::string_view reports, int ranks);

}  // namespace weir::diagnosis
