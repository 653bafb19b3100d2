#pragma once

// The parts of a host to which a process may be bound, and the splits by them. The kernel's tables are the source.

#include "comm/communicator.hpp"

namespace weir::comm {

/// For each type of resource that the host has, whether this process may use only one of them.
[[nodiscard]] Ref<Info> hw_resource_info();

/// The members that share one resource of this type. A process is left out if it may use several, or if the type
/// is unknown.
[[nodiscard]] Ref<Communicator> split_by_resource(Communicator& parent, std::string_view type, int key);
/// By the largest type of resource that leaves a member out. Its hints say which.
[[nodiscard]] Ref<Communicator> split_unguided(Communicator& parent, int key);
/// A process is left out unless the parent comes from a session, and that has a process set of this name.
[[nodiscard]] Ref<Communicator> split_by_process_set(Communicator& parent, std::string_view name, int key);

}  // namespace weir::comm
