#pragma once

// Blocking collectives that go through the team's ShmExchange. Each returns false if it has done nothing, and then it
// does so on every rank. Those with a root are not among them: there a rank may leave before others have come.

#include "coll/collectives.hpp"

namespace weir::coll {

[[nodiscard]] bool try_barrier_shm(CollContext& ctx);
[[nodiscard]] bool try_allgather_shm(CollContext& ctx, const Buffer& mine, const Blocks& all);
[[nodiscard]] bool try_alltoall_shm(CollContext& ctx, const Blocks& outgoing, const Blocks& incoming);
[[nodiscard]] bool try_allreduce_shm(CollContext& ctx, const Reduction& reduction);
[[nodiscard]] bool try_reduce_scatter_shm(CollContext& ctx, const Reduction& reduction, const Blocks& shares);

}  // namespace weir::coll
