#pragma once

#include "coll/core/coll_context.hpp"

namespace weir::coll {

/// Whether a broadcast on this channel should be posted.
[[nodiscard]] bool use_bcast_shm(const CollContext& ctx, Count bytes);
/// A broadcast on a crowded host. The root writes the data once, into the commons, and tells each rank where it is.
Coroutine bcast_shm(CollContext& ctx, Buffer data, int root);

}  // namespace weir::coll
