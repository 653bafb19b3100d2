#include "comm/info/comm_hints.hpp"

#include <array>

#include "comm/info/startup_info.hpp"

namespace weir::comm {
namespace {

constexpr std::array assertion_keys{
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

constexpr std::string_view asserted_kinds_key = "mpi_assert_memory_alloc_kinds";

}  // namespace

void CommHints::update(const Info* info) {
    if (info == nullptr) return;
    for (std::size_t bit = 0; bit < assertion_keys.size(); ++bit) {
        if (info->value_equals(assertion_keys[bit], "true")) assertions_ |= 1U << bit;
        if (info->value_equals(assertion_keys[bit], "false")) assertions_ &= ~(1U << bit);
    }
    const std::string* kinds = info->find(asserted_kinds_key);
    if (kinds != nullptr && supports_all_memory_kinds(*kinds)) asserted_memory_kinds_ = *kinds;
}

Ref<Info> CommHints::to_info(const Session* session) const {
    auto info = make_ref<Info>();
    for (std::size_t bit = 0; bit < assertion_keys.size(); ++bit) {
        info->set(assertion_keys[bit], (assertions_ >> bit & 1U) != 0 ? "true" : "false");
    }
    info->set(memory_kinds_key, session != nullptr ? session->memory_kinds : startup_info().memory_kinds);
    if (asserted_memory_kinds_) info->set(asserted_kinds_key, *asserted_memory_kinds_);
    if (!resource_type.empty()) info->set(resource_type_key, resource_type);
    return info;
}

}  // namespace weir::comm
