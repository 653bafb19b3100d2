#pragma once

#include <rdma/fabric.h>

#include <map>
#include <memory>
#include <span>
#include <string>

#include "transport/ofi/open.hpp"
#include "transport/tcp/address.hpp"

namespace weir::transport::ofi {

/// The functions that libfabric exports, loaded at run time. All other calls go through its objects' tables.
struct Libfabric {
    decltype(fi_getinfo)* getinfo;
    decltype(fi_dupinfo)* dupinfo;
    decltype(fi_freeinfo)* freeinfo;
    decltype(fi_fabric)* fabric;
    decltype(fi_strerror)* strerror;
    decltype(fi_version)* version;

    static Libfabric load();
};

/// libfabric is tuned through the environment alone. This object sets Weir's variables while libfabric starts, and then
/// restores the environment, even what providers have set, so that the program and its children see no change.
class TunedEnvironment {
public:
    explicit TunedEnvironment(Settings::Ports ports);
    TunedEnvironment(const TunedEnvironment&) = delete;
    TunedEnvironment& operator=(const TunedEnvironment&) = delete;
    ~TunedEnvironment();

private:
    std::map<std::string, std::string> before_;
};

using ProviderInfo = std::unique_ptr<fi_info, decltype(fi_freeinfo)*>;

/// Whether the provider runs over the kernel's sockets.
bool is_software(const fi_info& info);

/// The first suitable provider, RDMA before software, on one of the `wanted` addresses if the provider has any.
ProviderInfo choose_provider(const Libfabric& library, Providers providers, std::span<const tcp::Address> wanted);

}  // namespace weir::transport::ofi
