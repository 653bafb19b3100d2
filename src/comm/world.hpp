#pragma once

#include "comm/communicator.hpp"
#include "p2p/process.hpp"

namespace weir::comm {

/// Tells this layer of the job, whenever the runtime has been acquired. The next three need it.
void init_job(const p2p::JobInfo& job);

[[nodiscard]] p2p::JobInfo& job();
/// The processes of this job. It belongs to no session.
[[nodiscard]] Group& world_group();
/// A context that no communicator has had, on any process.
[[nodiscard]] p2p::Context allocate_context();

inline constexpr std::array<std::string_view, 2> process_set_names{"mpi://WORLD", "mpi://SELF"};

/// Null if no process set has this name. Case does not matter.
[[nodiscard]] Ref<Group> find_process_set(Session& session, std::string_view name);

/// Makes MPI_COMM_WORLD and MPI_COMM_SELF, with the initial error handler.
void make_world();
/// Lets go of both, before the runtime is released. It calls no attribute's callback.
void destroy_world();

/// These are valid between the two calls above, so not in a process that has only sessions.
[[nodiscard]] Communicator& world();
[[nodiscard]] Communicator& self();

}  // namespace weir::comm
