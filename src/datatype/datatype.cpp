#include "datatype/datatype.hpp"

#include "base/core/text.hpp"
#include "datatype/derived/contents.hpp"

namespace weir::datatype {
namespace {

constexpr std::array<std::string_view, static_cast<std::size_t>(TypeCombiner::f90_integer) + 1> combiner_names{
    "dup",    "contiguous", "vector", "hvector", "indexed",  "hindexed",    "indexed_block", "hindexed_block",
    "struct", "subarray",   "darray", "resized", "f90_real", "f90_complex", "f90_integer"};

}  // namespace

std::string_view name_of(TypeCombiner combiner) { return combiner_names[static_cast<std::size_t>(combiner)]; }

std::string Datatype::description() const {
    if (!name().empty()) return std::string(name());
    if (named_ != nullptr) return std::string(named_->name);
    return text("{} type of {} bytes", name_of(contents_->combiner), size());
}

}  // namespace weir::datatype
