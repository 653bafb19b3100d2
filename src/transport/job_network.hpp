#pragma once

#include "bootstrap/launcher.hpp"
#include "transport/network.hpp"

namespace weir::transport {

/// Starts the same kind of network on every rank, and tells the ranks where the others are, which fills in
/// `address_of`. It is collective, and ends with a fence. `automatic` is libfabric if every rank has the same RDMA
/// provider, and else TCP.
std::unique_ptr<Network> start_job_network(bootstrap::Launcher& launcher, NetworkConfig config, Settings::Network kind);

}  // namespace weir::transport
