#include "rma/window_hints.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/core/error.hpp"
#include "comm/info/hint_reader.hpp"

namespace weir::rma {
namespace {

constexpr std::string_view alignment_key = "mpi_minimum_memory_alignment";

/// Returns `value` in lower case, with all white space removed.
std::string normalized(std::string value) {
    std::erase_if(value, [](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); });
    return lower_case(value);
}

bool is_boolean(std::string_view value) { return value == "true" || value == "false"; }

bool is_ordering(std::string_view value) {
    const auto is_order = [](std::string_view word) {
        return word == "rar" || word == "raw" || word == "war" || word == "waw";
    };
    const std::vector<std::string_view> words = split_at(',', value);
    return value == "none" || std::all_of(words.begin(), words.end(), is_order);
}

struct HintRule {
    std::string_view key;
    std::string_view default_value;
    bool (*valid)(std::string_view value);
};

constexpr std::array hint_rules{
    HintRule{"no_locks", "false", is_boolean},
    HintRule{"accumulate_ordering", "rar,raw,war,waw", is_ordering},
    HintRule{"accumulate_ops", "same_op_no_op",
             [](std::string_view value) { return value == "same_op" || value == "same_op_no_op"; }},
    HintRule{"mpi_accumulate_granularity", "0",
             [](std::string_view value) { return parse_number<std::uint64_t>(value).has_value(); }},
    HintRule{"same_size", "false", is_boolean},
    HintRule{"same_disp_unit", "false", is_boolean},
};

}  // namespace

Count alignment_in(const comm::Info* info) {
    const std::string* value = comm::HintReader(info).find(alignment_key);
    if (value == nullptr) return cache_line;
    const std::uint64_t alignment = parse_number<std::uint64_t>(normalized(*value)).value_or(0);
    if (!std::has_single_bit(alignment) || alignment > INT64_MAX) {
        fail(ErrorClass::info_value, "{} is \"{}\", and must be a power of two", alignment_key, *value);
    }
    return std::max(static_cast<Count>(alignment), cache_line);
}

void WindowHints::update(const comm::Info* info) {
    for (const HintRule& hint : hint_rules) {
        const std::string* typed = comm::HintReader(info).find(hint.key);
        if (typed == nullptr) continue;
        if (const std::string value = normalized(*typed); hint.valid(value)) values_.set(hint.key, value);
    }
}

Ref<comm::Info> WindowHints::to_info() const {
    auto info = make_ref<comm::Info>();
    for (const HintRule& hint : hint_rules) {
        const std::string* value = values_.find(hint.key);
        info->set(hint.key, value != nullptr ? *value : hint.default_value);
    }
    info->set(noncontiguous_key, noncontiguous ? "true" : "false");
    if (alignment > 0) info->set(alignment_key, std::to_string(alignment));
    return info;
}

}  // namespace weir::rma
