#pragma once

#include "base/core/count.hpp"
#include "base/core/error.hpp"

/// Arithmetic on the user's sizes and displacements, which fails where it would overflow.
namespace weir::datatype::checked {

[[noreturn]] inline void overflow(Count left, char sign, Count right) {
    fail(ErrorClass::arg, "a size or displacement of {} {} {} does not fit in 64 bits", left, sign, right);
}

inline Count sum(Count left, Count right) {
    Count result = 0;
    if (__builtin_add_overflow(left, right, &result)) overflow(left, '+', right);
    return result;
}

inline Count difference(Count left, Count right) {
    Count result = 0;
    if (__builtin_sub_overflow(left, right, &result)) overflow(left, '-', right);
    return result;
}

inline Count product(Count left, Count right) {
    Count result = 0;
    if (__builtin_mul_overflow(left, right, &result)) overflow(left, '*', right);
    return result;
}

}  // namespace weir::datatype::checked
