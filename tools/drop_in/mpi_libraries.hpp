#pragma once

#include <initializer_list>

#include "drop_in/c_strings.hpp"

/// Which of Weir's libraries stands in for which of other MPIs. CMakeLists.txt makes a file for each alias.
namespace weir::drop_in {

struct MpiLibrary {
    const char* soname;
    /// The library's other sonames in the same ABI, or null.
    const char* aliases[2];
    /// Whether the library is a language binding, which calls the functions of libmpi.
    bool is_binding;
};

/// Version 0 of libmpi_abi followed a draft of the standard, and libmpi.so.40 is Open MPI's.
constexpr MpiLibrary mpi_libraries[] = {
    {"libmpi.so.12", {"libmpich.so.12", "libmpi.so.0"}, false},
    {"libmpicxx.so.12", {"libmpichcxx.so.12", "libmpicxx.so.0"}, true},
    {"libmpifort.so.12", {"libmpichfort.so.12", "libmpifort.so.0"}, true},
    {"libmpi_abi.so.1", {}, false},
};
constexpr int library_count = sizeof mpi_libraries / sizeof *mpi_libraries;

/// Whether `file` is `soname`, a longer form such as libmpi.so.12.1, or the linker's libmpi.so.
inline bool matches_soname(const char* file, const char* soname) {
    if (soname == nullptr) return false;
    if (const char* rest = skip_prefix(file, soname)) return *rest == '\0' || *rest == '.';
    const char* version = skip_prefix(soname, file);
    return version != nullptr && *version == '.' && contains(file, ".so");
}

/// The index of the library that a name or a path asks for, or -1.
inline int library_index(const char* wanted) {
    const char* file = base_name(wanted);
    for (int index = 0; index < library_count; ++index) {
        const MpiLibrary& library = mpi_libraries[index];
        for (const char* soname : {library.soname, library.aliases[0], library.aliases[1]}) {
            if (matches_soname(file, soname)) return index;
        }
    }
    return -1;
}

}  // namespace weir::drop_in
