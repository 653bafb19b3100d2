#pragma once

#include <rdma/fabric.h>

#include <map>
#include <memory>
#include <span>
#include <string>

#include "transport/ofi/open.hpp"
#include "transport/tcp/address.hpp"

namespace weir::transport::ofi {

/// What libfabric exports. Every other call goes through the tables of the objects that these make.
struct Libfabric {
    decltype(fi_getinfo)* getinfo;
    decltype(fi_dupinfo)* dupinfo;
    decltype(fi_freeinfo)* freeinfo;
    decltype(fi_fabric)* fabric;
    decltype(fi_strerror)* strerror;
    decltype(fi_version)* version;

    static Libfabric load();
};

/// libfabric is tuned through the environment alone. This sets what Weir needs while libfabric starts, and then puts
/// everything back, including what the providers have set, so that the program and its children see none of it.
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

/// Whether it runs over the kernel's sockets.
bool is_software(const fi_info& info);

/// The first provider that can serve, RDMA before software, on one of the `wanted` addresses if it has any of them.
ProviderInfo choose_provider(const Libfabric& library, Providers providers, std::span<const tcp::Address> wanted);

}  // namespace weir::transport::ofi
