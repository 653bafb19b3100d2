#include "datatype/predefined/type_lookup.hpp"

#include <cfloat>
#include <map>
#include <utility>
#include <vector>

#include "base/core/error.hpp"
#include "datatype/derived/shape_builder.hpp"

namespace weir::datatype {
namespace {

struct RealKind {
    Count precision;
    Count range;
    Named real;
    Named complex;
};

struct IntegerKind {
    Count range;
    Named integer;
};

// GNU Fortran's kinds, in the order in which it tries them. Kind 10 is x86's long double.
constexpr std::array<RealKind, 4> real_kinds{{{6, 37, Named::real4, Named::complex8},
                                              {15, 307, Named::real8, Named::complex16},
                                              {LDBL_DIG, 4931, Named::c_long_double, Named::c_long_double_complex},
                                              {33, 4931, Named::real16, Named::complex32}}};
constexpr std::array<IntegerKind, 5> integer_kinds{
    {{2, Named::integer1}, {4, Named::integer2}, {9, Named::integer4}, {18, Named::integer8}, {38, Named::integer16}}};

constexpr std::array sized_types{Named::integer1, Named::integer2,  Named::integer4, Named::integer8, Named::integer16,
                                 Named::logical1, Named::logical2,  Named::logical4, Named::logical8, Named::logical16,
                                 Named::real2,    Named::real4,     Named::real8,    Named::real16,   Named::complex4,
                                 Named::complex8, Named::complex16, Named::complex32};

const Datatype& kind_type(TypeCombiner combiner, const std::vector<Count>& arguments, Named same_as) {
    static auto& made = *new std::map<std::pair<TypeCombiner, std::vector<Count>>, TypeRef>;
    TypeRef& type = made[{combiner, arguments}];
    if (!type) type = ShapeBuilder().finish(predefined(same_as).shape(), {combiner, arguments, {}});
    type->commit();
    return *type;
}

const RealKind& real_kind(Count precision, Count range) {
    if (precision == undefined_argument && range == undefined_argument) {
        fail(ErrorClass::arg, "the precision and the range cannot both be MPI_UNDEFINED");
    }
    for (const RealKind& kind : real_kinds) {
        if (precision <= kind.precision && range <= kind.range) return kind;
    }
    const RealKind& widest = real_kinds.back();
    if (precision > widest.precision) {
        fail(ErrorClass::arg, "no real kind has a precision of {} digits; the most is {}", precision, widest.precision);
    }
    fail(ErrorClass::arg, "no real kind has an exponent range of {}; the most is {}", range, widest.range);
}

}  // namespace

const Datatype& match_size(Family family, Count size) {
    for (const Named id : sized_types) {
        if (info_of(id).family == family && predefined(id).size() == size) return predefined(id);
    }
    fail(ErrorClass::arg, "no type of that class has {} bytes", size);
}

const Datatype* pair_of(const Datatype& value, const Datatype& index) {
    for (const NamedType& named : named_types) {
        if (named.family == Family::pair && &predefined(named.value) == &value && &predefined(named.index) == &index) {
            return &predefined(named.id);
        }
    }
    return nullptr;
}

const Datatype& f90_real(Count precision, Count range) {
    return kind_type(TypeCombiner::f90_real, {precision, range}, real_kind(precision, range).real);
}

const Datatype& f90_complex(Count precision, Count range) {
    return kind_type(TypeCombiner::f90_complex, {precision, range}, real_kind(precision, range).complex);
}

const Datatype& f90_integer(Count range) {
    for (const IntegerKind& kind : integer_kinds) {
        if (range <= kind.range) return kind_type(TypeCombiner::f90_integer, {range}, kind.integer);
    }
    fail(ErrorClass::arg, "no integer kind has {} decimal digits; the most is {}", range, integer_kinds.back().range);
}

}  // namespace weir::datatype
