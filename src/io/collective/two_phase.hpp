#pragma once

// Two-phase I/O (collective buffering). FileDomains divides the file among the aggregators, each rank sends them its
// runs in ExchangeMessages, and an aggregator reads or writes its file domain through an AggregatorBuffer.

#include "coll/core/coll_context.hpp"
#include "io/file_access.hpp"

namespace weir::io {

/// Carries out the accesses of all ranks of a file. Those with short runs trade their data with aggregators, which
/// read or write long stretches; the others work alone. All ranks end with a failure if any has one.
/// `result` comes with this rank's failure, if it has had one already. In atomic mode, the caller of a nonblocking
/// one has carried out its own access, and only the failures remain to be shared.
coll::Coroutine transfer_collective(coll::CollContext& ctx, FileState* state, FileAccess access, AccessResult* result);

}  // namespace weir::io
