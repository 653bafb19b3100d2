#pragma once

#include "transport/network.hpp"

/// The entry to the network over libfabric, which docs/networks.md describes. It needs none of libfabric's headers.
namespace weir::transport::ofi {

enum class Providers : std::uint8_t { rdma_only, any };

/// Whether this host has an RDMA device that is up, and Weir was built with libfabric. Loads no library.
bool device_present();

struct OpenResult {
    std::unique_ptr<Network> network;
    std::string provider;
    /// For display: the library's version, the provider and its device.
    std::string description;
};

/// Opens the network for the ranks of one job. Throws if the library, a provider or lockable memory is lacking.
OpenResult open(const NetworkConfig& config, Providers providers);

}  // namespace weir::transport::ofi
