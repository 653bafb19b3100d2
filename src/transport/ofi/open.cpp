#include "transport/ofi/open.hpp"

#include "base/core/error.hpp"

#ifdef WEIR_HAS_LIBFABRIC
#include <glob.h>

#include <algorithm>

#include "base/os/limits.hpp"
#include "bootstrap/shared_library.hpp"
#include "transport/ofi/failure_detector.hpp"
#endif

namespace weir::transport::ofi {

#ifdef WEIR_HAS_LIBFABRIC
namespace {

std::vector<std::string> paths_like(const char* pattern) {
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
    if (glob(pattern, GLOB_NOSORT, nullptr, &found) != 0) return {};
    return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

}  // namespace

bool device_present() {
    if (!paths_like("/dev/cxi[0-9]*").empty()) return true;
    // A container may see the host's devices in /sys, and yet have none of them.
    if (paths_like("/dev/infiniband/uverbs*").empty()) return false;
    const std::vector<std::string> ports = paths_like("/sys/class/infiniband/*/ports/*/state");
    return std::any_of(ports.begin(), ports.end(),
                       [](const std::string& state) { return limits::read_kernel_file(state).ends_with("ACTIVE\n"); });
}

OpenResult open(const NetworkConfig& config, Providers providers) {
    OpenResult result;
    const auto start = [&](NetworkConfig inner, const tcp::ContactAddress& contact) {
        const bootstrap::LibraryInitScope init_scope;
        const TunedEnvironment tuned(config.settings.ports);
        const Libfabric library = Libfabric::load();
        ProviderInfo provider = choose_provider(library, providers, contact.addresses);
        result.provider = provider->fabric_attr->prov_name;
        result.description = text("version {}.{}, provider {} on {}", FI_MAJOR(library.version()),
                                  FI_MINOR(library.version()), result.provider, provider->domain_attr->name);
        return std::make_unique<OfiTransport>(std::move(inner), contact.host, library, std::move(provider));
    };
    result.network = std::make_unique<FailureDetector>(config, start);
    return result;
}
#else
bool device_present() { return false; }

OpenResult open(const NetworkConfig& /*config*/, Providers /*providers*/) {
    throw Error(ErrorClass::other, "this Weir was built without libfabric's headers",
                "unset WEIR_NETWORK, or install libfabric-dev and build Weir again");
}
#endif

}  // namespace weir::transport::ofi
