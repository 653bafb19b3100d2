#include "comm/info/comm_hints.hpp"

#include "comm/info/hint_reader.hpp"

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

void CommHints::update(const Info* info) {
    if (info == nullptr) return;  // Spares MPI_Comm_dup and MPI_Comm_split the look-ups.
    const HintReader reader(info);
    for (std::size_t index = 0; index < assertion_keys.size(); ++index) {
        assertions_[index] = reader.flag(assertion_keys[index]).value_or(assertions_[index]);
    }
    reader.read_asserted_kinds(asserted_memory_kinds_);
}

Ref<Info> CommHints::to_info(const Session* session) const {
    auto info = make_ref<Info>();
    for (std::size_t index = 0; index < assertion_keys.size(); ++index) {
        info->set(assertion_keys[index], assertions_[index] ? "true" : "false");
    }
    info->set(memory_kinds_key, memory_kinds_of(session));
    if (asserted_memory_kinds_) info->set(asserted_kinds_key, *asserted_memory_kinds_);
    if (!resource_type.empty()) info->set(resource_type_key, resource_type);
    return info;
}

}  // namespace weir::comm
