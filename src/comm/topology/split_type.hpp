#pragma once

// MPI_Comm_split_type: splits by the hardware resources to which processes are bound, as the kernel reports them.

#include "comm/communicator.hpp"

namespace weir::comm {

/// For each resource type that the host has, whether this process is restricted to one resource of the type.
[[nodiscard]] Ref<Info> hw_resource_info();

/// Groups the members that share one resource of this type. A process is left out if it may use several such resources,
/// or if the type is unknown.
[[nodiscard]] Ref<Communicator> split_by_resource(Communicator& parent, std::string_view type, int key);
/// Splits by the largest resource type that separates some members. The new communicator's hints name the type.
[[nodiscard]] Ref<Communicator> split_unguided(Communicator& parent, int key);
/// A process is left out unless the parent derives from a session that has a process set of this name.
[[nodiscard]] Ref<Communicator> split_by_process_set(Communicator& parent, std::string_view name, int key);

}  // namespace weir::comm
