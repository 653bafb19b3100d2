#include "transport/job_network.hpp"

#include <cmath>

#include "base/core/error.hpp"
#include "base/os/os.hpp"
#include "bootstrap/pmi/pmi_line.hpp"
#include "transport/ofi/open.hpp"
#include "transport/tcp/tcp_transport.hpp"

namespace weir::transport {
namespace {

constexpr std::string_view tcp_address = "address";
constexpr std::string_view fabric_address = "fabric";

std::string key_of(std::string_view kind, Count rank) { return text("weir-2-{}-{}", kind, rank); }

NetworkConfig with_addresses(NetworkConfig config, bootstrap::Launcher& launcher, std::string_view kind) {
    config.address_of = [&launcher, kind](ProcessId process) {
        return launcher.get(key_of(kind, process.rank), process.rank);
    };
    return config;
}

/// What some ranks have found out about libfabric: their common provider, or why they have none.
struct ProviderReport {
    bool usable = false;
    std::string detail;

    [[nodiscard]] std::string to_text() const {
        // Escaping may make three bytes of each.
        return (usable ? '+' : '-') + bootstrap::pmi_escaped(detail.substr(0, bootstrap::pmi_value_limit / 3 - 1));
    }
    static ProviderReport from_text(std::string_view written) {
        return {written.starts_with('+'), bootstrap::pmi_unescaped(written.substr(written.empty() ? 0 : 1))};
    }
};

/// The finding of the whole job. It is gathered in two steps, so that no rank asks the launcher about all others.
ProviderReport agree_on_provider(bootstrap::Launcher& launcher, ProviderReport report) {
    const int rank = launcher.rank();
    const Count ranks = launcher.size();
    const auto fan_in = static_cast<Count>(std::sqrt(ranks)) + 1;
    for (Count stride = 1; stride < ranks; stride *= fan_in) {
        const std::string kind = text("finding{}", stride);
        const bool gathers = rank % (stride * fan_in) == 0;
        if (rank % stride == 0 && !gathers) launcher.put(key_of(kind, rank), report.to_text());
        launcher.fence();
        const Count end = gathers ? std::min(ranks, rank + stride * fan_in) : 0;
        for (Count other = rank + stride; other < end && report.usable; other += stride) {
            const ProviderReport theirs =
                ProviderReport::from_text(launcher.get(key_of(kind, other), static_cast<int>(other)));
            if (!theirs.usable) {
                report = theirs;
            } else if (theirs.detail != report.detail) {
                report = {false, text("rank {} has libfabric's provider {}, and rank {} has {}", rank, report.detail,
                                      other, theirs.detail)};
            }
        }
    }
    if (rank == 0) launcher.put(key_of("verdict", 0), report.to_text());
    launcher.fence();
    return rank == 0 ? report : ProviderReport::from_text(launcher.get(key_of("verdict", 0), 0));
}

/// Null on every rank, unless every rank has it.
std::unique_ptr<Network> start_libfabric(bootstrap::Launcher& launcher, const NetworkConfig& config, bool required) {
    ofi::OpenResult started;
    ProviderReport own;
    try {
        started = ofi::open(with_addresses(config, launcher, fabric_address),
                            required ? ofi::Providers::any : ofi::Providers::rdma_only);
        own = {true, started.provider};
    } catch (const Error& error) {
        if (required) throw;
        own = {false, text("rank {} on {}: {}", launcher.rank(), os::host_name(), error.cause())};
    }
    if (own.usable) launcher.put(key_of(fabric_address, launcher.rank()), started.network->address());
    const ProviderReport agreed = agree_on_provider(launcher, own);
    if (agreed.usable) return std::move(started.network);
    if (required) {
        throw Error(ErrorClass::other, agreed.detail,
                    "set FI_PROVIDER to one that every host has, or WEIR_NETWORK=tcp");
    }
    if (launcher.rank() == 0) {
        print_stderr(
            text("weir: warning: this host has an RDMA device, but the job uses TCP\n  cause: {}\n"
                 "  try:   weir doctor on that host; or set WEIR_NETWORK=tcp, which spares this warning\n",
                 agreed.detail));
    }
    return nullptr;
}

}  // namespace

std::unique_ptr<Network> start_job_network(bootstrap::Launcher& launcher, NetworkConfig config,
                                           Settings::Network kind) {
    if (kind != Settings::Network::tcp) {
        if (auto fabric = start_libfabric(launcher, config, kind == Settings::Network::ofi)) return fabric;
    }
    auto network = std::make_unique<tcp::TcpTransport>(with_addresses(std::move(config), launcher, tcp_address));
    launcher.put(key_of(tcp_address, launcher.rank()), network->address());
    launcher.fence();
    return network;
}

}  // namespace weir::transport
