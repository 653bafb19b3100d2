#include "transport/wireup.hpp"

#include "base/core/error.hpp"
#include "base/core/text_fields.hpp"
#include "transport/ofi/open.hpp"
#include "transport/shm/shm_transport.hpp"

namespace weir::transport {
namespace {

// The number changes with a segment's layout or the protocol, so that ranks of unlike releases refuse each other.
constexpr std::string_view config_key = "weir-2-terms";
std::string segment_key(int leader) { return text("weir-2-segment-{}", leader); }

JobConfig choose_config(const Settings& settings, const bootstrap::HostMap& hosts, int ranks, std::uint64_t identity) {
    const bool needs_network = !hosts.one_host() || !settings.shared_memory;
    const bool no_use_for_libfabric =
        settings.network == Settings::Network::automatic && !(needs_network && ofi::device_present());
    return {.identity = identity,
            .secret = Secret::random(),
            .shared_memory = settings.shared_memory,
            .network = no_use_for_libfabric ? Settings::Network::tcp : settings.network,
            .connect_at_start = ranks <= settings.connect_at_start};
}

std::string text_of(const JobConfig& config) {
    return text("{},{},{:d},{:d},{:d}", config.identity, config.secret.to_text(), config.shared_memory,
                static_cast<int>(config.network), config.connect_at_start);
}

JobConfig parse_config(std::string_view written) {
    const auto identity = parse_number<std::uint64_t>(take_field(written, ','));
    const auto secret = Secret::from_text(take_field(written, ','));
    if (!identity || !secret) fail(ErrorClass::other, "the launcher has garbled what rank 0 published");
    const auto next_switch = [&] { return take_field(written, ',') == "1"; };
    const auto next_network = [&] {
        return static_cast<Settings::Network>(parse_number<int>(take_field(written, ',')).value_or(0));
    };
    return {*identity, *secret, next_switch(), next_network(), next_switch()};
}

std::optional<shm::Segment> open_published_segment(std::string_view written) {
    const auto id = parse_number<int>(take_field(written, ','));
    const auto identity = parse_number<std::uint64_t>(written);
    if (!id || !identity) return std::nullopt;
    return shm::ShmTransport::open_segment(*id, *identity);
}

}  // namespace

Wireup::Wireup(bootstrap::Launcher& launcher, const Settings& settings, std::uint64_t identity)
    : hosts(launcher.hosts()), local_ranks(hosts.ranks_on_same_host(launcher.rank())) {
    const int rank = launcher.rank();
    const int leader = local_ranks.front();
    if (rank == 0) {
        config = choose_config(settings, hosts, launcher.size(), identity);
        launcher.put(config_key, text_of(config));
    }
    if (rank == leader && local_ranks.size() > 1) {
        const std::uint64_t mark = os::random_word();
        if (settings.shared_memory)
            segment.emplace(shm::ShmTransport::create_segment(static_cast<int>(local_ranks.size()), settings, mark));
        launcher.put(segment_key(leader), segment ? text("{},{}", segment->id(), mark) : "none");
    }
    launcher.fence();

    if (rank != 0) config = parse_config(launcher.get(config_key, 0));
    if (!config.shared_memory) {
        segment.reset();
    } else if (rank != leader) {
        if (auto joined = open_published_segment(launcher.get(segment_key(leader), leader)))
            segment.emplace(std::move(*joined));
    }
}

}  // namespace weir::transport
