#include <algorithm>
#include <utility>

#include "datatype/datatype.hpp"
#include "datatype/typemap/signature.hpp"

namespace weir::datatype {
namespace {

static_assert(sizeof(long) == 8 && sizeof(wchar_t) == 4 && sizeof(long double) == 16,
              "the table of predefined types describes 64-bit Linux");

constexpr bool rows_follow_ids() {
    for (std::size_t row = 0; row < named_count; ++row) {
        if (static_cast<std::size_t>(named_types[row].id) != row) return false;
    }
    return true;
}
static_assert(rows_follow_ids());

constexpr Shape scalar_shape(const NamedType& named) {
    const Count parts = named.family == Family::complex ? 2 : 1;
    const Count size = parts * size_of(named.format);
    return {.size = size,
            .extent = size,
            .true_extent = size,
            .root = {.loop = {.size = size}},
            .elements = 1,
            .external_size = parts * named.external_size,
            .alignment = size_of(named.format),
            .basic_type = &named};
}

/// A pair type is laid out as a C struct of the value and the index.
template <Named id>
struct Pair {
    static constexpr const NamedType& named = info_of(id);
    static constexpr Shape value = scalar_shape(info_of(named.value));
    static constexpr Shape index = scalar_shape(info_of(named.index));
    static constexpr Count size = value.size + index.size;
    static constexpr Count index_offset = round_up(value.size, index.alignment);
    static constexpr Count alignment = std::max(value.alignment, index.alignment);

    static constexpr std::array<LoopPosition, 2> positions{{{0, value.size}, {index_offset, size}}};
    static constexpr Layout layout{.positions = positions};
    static constexpr std::array<SignatureEntry, 2> entries{
        {{1, &predefined(named.value)}, {1, &predefined(named.index)}}};
    static constexpr Signature signature{entries, size, 2};

    static constexpr Shape shape{
        .size = size,
        .extent = round_up(index_offset + index.size, alignment),
        .true_extent = index_offset + index.size,
        .root = {.loop = {.size = size, .body = index_offset == value.size ? nullptr : &layout}},
        .elements = 2,
        .external_size = value.external_size + index.external_size,
        .alignment = alignment,
        .basic_type = &named,
        .signature = &signature};
};

template <Named id>
constexpr Shape shape_of() {
    if constexpr (info_of(id).family == Family::pair) {
        return Pair<id>::shape;
    } else if constexpr (id == Named::lb) {
        return {.lower_marker = 0};
    } else if constexpr (id == Named::ub) {
        return {.upper_marker = 0};
    } else {
        return scalar_shape(info_of(id));
    }
}

template <std::size_t... rows>
constexpr std::array<Datatype::Predefined, named_count> all_rows(std::index_sequence<rows...>) {
    return {{{&named_types[rows], shape_of<static_cast<Named>(rows)>()}...}};
}

}  // namespace

constinit StaticTable<Datatype, named_count> predefined_types(all_rows(std::make_index_sequence<named_count>()));

}  // namespace weir::datatype
