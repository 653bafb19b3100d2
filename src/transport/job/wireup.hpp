#pragma once

#include "bootstrap/host_map.hpp"
#include "bootstrap/launcher.hpp"
#include "transport/network.hpp"
#include "transport/shm/segment.hpp"

namespace weir::transport {

/// What rank 0 decides for the whole job.
struct JobConfig {
    std::uint64_t identity = 0;
    Secret secret;
    bool shared_memory = true;
    /// `automatic` only where libfabric is worth a try.
    Settings::Network network = Settings::Network::tcp;
    bool connect_at_start = false;
};

/// The first step of a job's start, which takes one fence. It is collective.
struct Wireup {
    Wireup(bootstrap::Launcher& launcher, const Settings& settings, std::uint64_t identity);

    bootstrap::HostMap hosts;
    /// The ranks of this host.
    std::vector<int> local_ranks;
    JobConfig config;
    /// Theirs, unless this rank shares no memory with the first of them.
    std::optional<shm::Segment> segment;
};

/// Starts the same kind of network on every rank, and tells the ranks where the others are, which fills in
/// `address_of`. It is collective, and ends with a fence. `automatic` is libfabric if every rank has the same RDMA
/// provider, and else TCP.
std::unique_ptr<Network> start_job_network(bootstrap::Launcher& launcher, NetworkConfig config, Settings::Network kind);

}  // namespace weir::transport
