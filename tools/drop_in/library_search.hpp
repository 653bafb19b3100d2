#pragma once

#include <link.h>

#include "drop_in/c_strings.hpp"

/// Where the loader would find a library, and which file a process is to get in its place.
namespace weir::drop_in {

/// An object that asks for a library.
struct Requester {
    const char* path;
    /// The object's DT_RPATH and DT_RUNPATH, or null.
    const char* rpath;
    const char* run_path;
    /// For an object that is not loaded yet: its own requester, whose DT_RPATH counts too. Otherwise null.
    const Requester* parent;
    /// Null for an object that is not loaded yet.
    const link_map* object;
};

Requester requester_of(const link_map& object);

/// What a request for one of `mpi_libraries` would lead to without mpiexec.
enum class LibraryKind : unsigned char { weir, no_mpi, other_mpi_or_none };

/// Notes LD_LIBRARY_PATH and the program that the process was started with. Must precede any search.
void init_search(char* const* environment);
/// Searches as the loader would, but leaves out the system's folders.
bool find_library(const Requester& requester, const char* wanted, Path& found);
/// False for a library that only shares its name with one of `mpi_libraries`.
bool is_mpi(const char* path);
/// Picks the file for one of `mpi_libraries`: Weir's in place of another MPI's, or else what the loader would find.
LibraryKind choose_library(const char* own_folder, const Requester& requester, const char* wanted, Path& chosen);

/// Searches the system's libraries, which /etc/ld.so.cache lists.
bool find_in_cache(const char* wanted, Path& found);

}  // namespace weir::drop_in
