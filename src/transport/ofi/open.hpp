#pragma once

#include "transport/network.hpp"

/// The network over libfabric, which docs/fabrics.md describes.
namespace weir::transport::ofi {

enum class Providers : std::uint8_t { rdma_only, any };

/// Whether this host has an RDMA device that is up, and Weir was built to use one. It loads nothing.
bool device_present();

struct OpenResult {
    std::unique_ptr<Network> network;
    std::string provider;
    /// For people: the library's version, the provider and its device.
    std::string description;
};

/// For the ranks of one job. Throws if there is no library, no such provider, or too little memory to lock.
OpenResult open(const NetworkConfig& config, Providers providers);

}  // namespace weir::transport::ofi
