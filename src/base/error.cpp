#include "base/error.hpp"

#include <cerrno>
#include <cstring>

namespace weir {

void fail_system(std::string_view call) {
    const int number = errno;
    throw Error(number == ENOMEM ? ErrorClass::no_mem : ErrorClass::other,
                text("{} failed: {}", call, std::strerror(number)));
}

}  // namespace weir
