#include "comm/hints.hpp"

#include <array>

namespace weir::comm {
namespace {

constexpr std::array assertion_keys{
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

}  // namespace

void Hints::update(const Info* info) {
    if (info == nullptr) return;
    for (std::size_t bit = 0; bit < assertion_keys.size(); ++bit) {
        if (info->says(assertion_keys[bit], "true")) assertions_ |= 1U << bit;
        if (info->says(assertion_keys[bit], "false")) assertions_ &= ~(1U << bit);
    }
}

Ref<Info> Hints::to_info() const {
    auto info = make_ref<Info>();
    for (std::size_t bit = 0; bit < assertion_keys.size(); ++bit) {
        info->set(assertion_keys[bit], (assertions_ >> bit & 1U) != 0 ? "true" : "false");
    }
    info->set("mpi_memory_alloc_kinds", "mpi,system");
    if (shared_memory_) info->set(resource_type_key, shared_memory_resource);
    return info;
}

}  // namespace weir::comm
