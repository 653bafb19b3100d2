#include "base/core/error.hpp"

#include <cerrno>
#include <cstring>

#include "base/os/resource_errors.hpp"

namespace weir {

Error Error::as_cause_of(ErrorClass error_class, std::string_view effect) const {
    return {error_class, text("{}{}{}", effect, cause_separator, cause_), advice_};
}

Error system_error(std::string_view what, int number, Count bytes) {
    const std::string failed = text("{} failed: {}", what, std::strerror(number));
    if (const std::optional<Error> exhausted = resource_error(number, bytes)) return exhausted->as_cause_of(failed);
    return {ErrorClass::other, failed};
}

void fail_system(std::string_view call) { throw system_error(call, errno); }

}  // namespace weir
