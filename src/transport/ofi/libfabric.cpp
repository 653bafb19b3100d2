#include "transport/ofi/libfabric.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/core/error.hpp"
#include "base/core/text_fields.hpp"
#include "base/os/os.hpp"
#include "bootstrap/shared_library.hpp"
#include "transport/ofi/packet/packet_format.hpp"

namespace weir::transport::ofi {
namespace {

struct Tuning {
    const char* name;
    const char* value;
    /// Whether `value` replaces a value that the user has set.
    bool overrides;
};

constexpr Tuning tunings[] = {
    // A registration cache has to hook the allocator, and so does UCX, which some builds load.
    {"FI_MR_CACHE_MONITOR", "disabled", true},
    {"FI_MR_CACHE_MAX_COUNT", "0", true},
    {"UCX_MEM_EVENTS", "no", true},
    // Signals, the affinity mask and fork() stay the program's.
    {"IPATH_NO_BACKTRACE", "1", true},
    {"HFI_NO_BACKTRACE", "1", true},
    {"HFI_NO_CPUAFFINITY", "1", false},
    {"FI_EFA_FORK_SAFE", "1", false},
    {"RDMAV_FORK_SAFE", "1", false},
    // The providers' default queues are sized for programs that have no flow control.
    {"FI_OFI_RXM_BUFFER_SIZE", "2048", false},
    {"FI_OFI_RXM_MSG_RX_SIZE", "128", false},
    {"FI_TCP_MAX_RX_SIZE", "512", false},
    {"FI_OFI_RXM_CM_PROGRESS_INTERVAL", "1000", false},
};

std::map<std::string, std::string> whole_environment() {
    std::map<std::string, std::string> variables;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        std::string_view rest(*entry);
        const std::string_view name = take_field(rest, '=');
        variables.emplace(name, rest);
    }
    return variables;
}

void set_tuning(const Tuning& tuning) {
    if (setenv(tuning.name, tuning.value, tuning.overrides ? 1 : 0) != 0) fail_system("setenv");
}

bool is_at(const fi_info& info, const tcp::Address& address) {
    const bool by_ip =
        info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN || info.addr_format == FI_SOCKADDR_IN6;
    const tcp::SocketAddress wanted(address, 0);
    return by_ip && info.src_addrlen == wanted.size() && std::memcmp(info.src_addr, wanted.get(), wanted.size()) == 0;
}

ProviderInfo providers_with(const Libfabric& library, std::uint64_t caps) {
    // Only the library knows the size of its version of fi_info.
    const ProviderInfo hints(library.dupinfo(nullptr), library.freeinfo);
    if (hints == nullptr) throw std::bad_alloc();
    hints->caps = FI_MSG | FI_SEND | FI_RECV | FI_LOCAL_COMM | caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->ep_attr->max_msg_size = packet_bytes;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    fi_info* found = nullptr;
    const int result = library.getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints.get(), &found);
    if (result != 0 && result != -FI_ENODATA) {
        throw Error(ErrorClass::other, text("libfabric's fi_getinfo failed: {}", library.strerror(-result)),
                    "use libfabric 1.9 or later; FI_LOG_LEVEL=warn makes it say more");
    }
    return {result == 0 ? found : nullptr, library.freeinfo};
}

/// Searches the list for an entry of the first provider at a wanted address; a provider has an entry for each device.
const fi_info& best_address_match(const fi_info& first, std::span<const tcp::Address> wanted) {
    for (const tcp::Address& address : wanted) {
        for (const fi_info* each = &first; each != nullptr; each = each->next) {
            const bool same = std::strcmp(each->fabric_attr->prov_name, first.fabric_attr->prov_name) == 0;
            if (same && is_at(*each, address)) return *each;
        }
    }
    return first;
}

const fi_info* first_provider(const fi_info* list, bool software) {
    while (list != nullptr && is_software(*list) != software) list = list->next;
    return list;
}

}  // namespace

Libfabric Libfabric::load() {
    const bootstrap::SharedLibrary library("libfabric.so.1",
                                           "install libfabric (Debian's libfabric1), add its folder to "
                                           "LD_LIBRARY_PATH, or set WEIR_NETWORK=tcp");
    return {
        library.function<decltype(fi_getinfo)>("fi_getinfo"),   library.function<decltype(fi_dupinfo)>("fi_dupinfo"),
        library.function<decltype(fi_freeinfo)>("fi_freeinfo"), library.function<decltype(fi_fabric)>("fi_fabric"),
        library.function<decltype(fi_strerror)>("fi_strerror"), library.function<decltype(fi_version)>("fi_version")};
}

TunedEnvironment::TunedEnvironment(Settings::Ports ports) : before_(whole_environment()) {
    for (const Tuning& tuning : tunings) set_tuning(tuning);
    if (ports.first == 0) return;
    set_tuning({"FI_TCP_PORT_LOW_RANGE", text("{}", ports.first).c_str(), false});
    set_tuning({"FI_TCP_PORT_HIGH_RANGE", text("{}", ports.last).c_str(), false});
}

TunedEnvironment::~TunedEnvironment() {
    try {
        for (const auto& [name, value] : whole_environment()) {
            if (!before_.contains(name)) unsetenv(name.c_str());
        }
    } catch (const std::bad_alloc&) {
        // The variables stay, which does no harm beside the failure that is about to be reported.
    }
    for (const auto& [name, value] : before_) {
        const char* now = std::getenv(name.c_str());
        if (now == nullptr || now != value) setenv(name.c_str(), value.c_str(), 1);
    }
}

bool is_software(const fi_info& info) {
    // A layered provider is named after its core first, as in "tcp;ofi_rxm".
    std::string_view name = info.fabric_attr->prov_name;
    const std::string_view core = take_field(name, ';');
    return core == "tcp" || core == "net" || core == "udp" || core == "sockets";
}

ProviderInfo choose_provider(const Libfabric& library, Providers providers, std::span<const tcp::Address> wanted) {
    constexpr std::uint64_t reads = FI_RMA | FI_READ | FI_REMOTE_READ;
    // Without a device, only a provider that the user named can be other than software, and each query takes time.
    const bool rdma_may_exist = providers == Providers::rdma_only || device_present();
    for (const bool software : {!rdma_may_exist, rdma_may_exist}) {
        if (software && providers == Providers::rdma_only) break;
        for (const std::uint64_t caps : {reads, std::uint64_t{0}}) {
            // FI_REMOTE_COMM would hide a software provider's loopback interface.
            const ProviderInfo found = providers_with(library, caps | (software ? 0 : FI_REMOTE_COMM));
            const fi_info* first = first_provider(found.get(), software);
            if (first == nullptr) continue;
            ProviderInfo chosen(library.dupinfo(&best_address_match(*first, wanted)), library.freeinfo);
            if (chosen == nullptr) throw std::bad_alloc();
            return chosen;
        }
    }
    const std::string_view named = os::env_value("FI_PROVIDER");
    throw Error(
        ErrorClass::other,
        text("libfabric has no {}provider of reliable, ordered messages between hosts{}{}",
             providers == Providers::rdma_only ? "RDMA " : "", named.empty() ? "" : " with FI_PROVIDER=", named),
        "set FI_PROVIDER to one that `fi_info -t FI_EP_RDM` lists, or set WEIR_NETWORK=tcp");
}

}  // namespace weir::transport::ofi
