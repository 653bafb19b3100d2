#include "io/file_hints.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <string>

#include "base/core/text.hpp"
#include "base/core/text_fields.hpp"
#include "base/settings.hpp"
#include "comm/info/startup_info.hpp"

namespace weir::io {
namespace {

/// In the order of HintMode.
constexpr std::array<std::string_view, 3> mode_names{"automatic", "enable", "disable"};

struct DirectionKeys {
    FileHints::PerDirection FileHints::*hints;
    std::string_view two_phase;
    std::string_view sieving;
    std::string_view sieve_bytes;
};
constexpr std::array<DirectionKeys, 2> direction_keys{{
    {&FileHints::reads, "romio_cb_read", "romio_ds_read", "ind_rd_buffer_size"},
    {&FileHints::writes, "romio_cb_write", "romio_ds_write", "ind_wr_buffer_size"},
}};

constexpr std::string_view asserted_kinds_key = "mpi_assert_memory_alloc_kinds";

/// Offsets within a buffer are sent in 32 bits.
constexpr Count max_buffer_bytes = gib;
/// A few aggregators share the copying, and more would only queue for one host's file.
constexpr int min_default_aggregators = 4;

void read_mode(const comm::Info& info, std::string_view key, HintMode& mode) {
    for (std::size_t index = 0; index < mode_names.size(); ++index) {
        if (info.value_equals(key, mode_names[index])) mode = static_cast<HintMode>(index);
    }
}

std::string_view value_of(const comm::Info& info, std::string_view key) {
    const std::string* value = info.find(key);
    return value != nullptr ? trimmed(*value) : "";
}

void read_bytes(std::string_view value, Count& bytes) {
    const Count given = parse_size(value).value_or(0);
    if (given > 0) bytes = std::clamp(given, page_bytes, max_buffer_bytes);
}

void read_ranks(std::string_view value, Count& ranks) {
    const int given = equals_ignore_case(value, "*") ? INT_MAX : parse_number<int>(trimmed(value)).value_or(0);
    if (given > 0) ranks = given;
}

void read_permissions(std::string_view value, unsigned& permissions) {
    unsigned given = 0;
    const bool whole = std::from_chars(value.begin(), value.end(), given, 8).ptr == value.end();
    if (whole && given > 0 && given <= 07777) permissions = given;
}

}  // namespace

void FileHints::update(const comm::Info* info) {
    if (info == nullptr) return;
    for (const DirectionKeys& keys : direction_keys) {
        PerDirection& hints = this->*keys.hints;
        if (info->value_equals("collective_buffering", "true")) hints.two_phase = HintMode::automatic;
        if (info->value_equals("collective_buffering", "false")) hints.two_phase = HintMode::disable;
        read_mode(*info, keys.two_phase, hints.two_phase);
        read_mode(*info, keys.sieving, hints.sieving);
        read_bytes(value_of(*info, keys.sieve_bytes), hints.sieve_bytes);
    }
    read_bytes(value_of(*info, "cb_buffer_size"), cb_buffer_size);
    read_bytes(value_of(*info, "striping_unit"), stripe_bytes);
    read_ranks(value_of(*info, "cb_nodes"), cb_nodes);
    const std::string_view list = value_of(*info, "cb_config_list");
    if (list.starts_with("*:")) read_ranks(list.substr(2), aggregators_per_host);
    read_permissions(value_of(*info, "file_perm"), permissions);
    const std::string* kinds = info->find(asserted_kinds_key);
    if (kinds != nullptr && comm::supports_all_memory_kinds(*kinds)) asserted_memory_kinds = *kinds;
}

void FileHints::report(comm::Info& info, int ranks, int hosts) const {
    const bool independent = reads.two_phase == HintMode::disable && writes.two_phase == HintMode::disable;
    info.set("collective_buffering", independent ? "false" : "true");
    info.set("cb_buffer_size", std::to_string(cb_buffer_size));
    info.set("cb_nodes", std::to_string(aggregators(ranks, hosts)));
    if (aggregators_per_host > 0) {
        info.set("cb_config_list", aggregators_per_host == INT_MAX ? "*:*" : text("*:{}", aggregators_per_host));
    }
    for (const DirectionKeys& keys : direction_keys) {
        const PerDirection& hints = this->*keys.hints;
        info.set(keys.two_phase, mode_names[static_cast<std::size_t>(hints.two_phase)]);
        info.set(keys.sieving, mode_names[static_cast<std::size_t>(hints.sieving)]);
        info.set(keys.sieve_bytes, std::to_string(hints.sieve_bytes));
    }
    if (stripe_bytes > 0) info.set("striping_unit", std::to_string(stripe_bytes));
    info.set("file_perm", text("{:04o}", permissions));
    if (asserted_memory_kinds) info.set(asserted_kinds_key, *asserted_memory_kinds);
}

int FileHints::aggregators(int ranks, int hosts) const {
    Count count = aggregators_per_host > 0 ? aggregators_per_host * hosts : std::max(hosts, min_default_aggregators);
    if (cb_nodes > 0) count = cb_nodes;
    return static_cast<int>(std::min<Count>(count, ranks));
}

}  // namespace weir::io
