#include "bindings/fortran/arguments.hpp"

#include <cstring>

namespace weir::fortran {

int c_keyval(void* argument) {
    const int keyval = integer(argument);
    for (const int predefined :
         {MPI_TAG_UB, MPI_HOST, MPI_IO, MPI_WTIME_IS_GLOBAL, MPI_UNIVERSE_SIZE, MPI_LASTUSEDCODE, MPI_APPNUM,
          MPI_WIN_BASE, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR, MPI_WIN_MODEL}) {
        if (keyval == predefined + 1) return predefined;
    }
    return keyval;
}

String::String(const void* argument, HiddenLength length) {
    const auto* first = static_cast<const char*>(argument);
    while (length > 0 && first[length - 1] == ' ') --length;
    *std::copy_n(first, std::min<int>(length, characters_.size() - 1), characters_.begin()) = '\0';
}

const char* String::stripped() const { return c_str() + std::strspn(c_str(), " "); }

void StringOut::copy_to(void* argument, HiddenLength length) const {
    if (std::strcmp(characters_.data(), untouched.data()) == 0) return;
    auto* variable = static_cast<char*>(argument);
    char* end = std::copy_n(characters_.begin(), strnlen(characters_.data(), length), variable);
    std::fill(end, variable + length, ' ');
}

}  // namespace weir::fortran
