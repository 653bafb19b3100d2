#pragma once

#include <vector>

#include "base/core/error.hpp"
#include "datatype/derived/constructors.hpp"

namespace weir::datatype {

struct Numbers : std::vector<Count> {
    using std::vector<Count>::vector;
    operator CountArray() const { return {data(), std::ssize(*this)}; }
};

using Types = std::vector<const Datatype*>;

inline const Datatype& char_type = predefined(Named::c_char);
inline const Datatype& int_type = predefined(Named::c_int);
inline const Datatype& double_type = predefined(Named::c_double);

template <class Action>
ErrorClass failure_of(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.error_class();
    }
    return ErrorClass::success;
}

}  // namespace weir::datatype
