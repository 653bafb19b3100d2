#include "drop_in/library_search.hpp"

#include "drop_in/elf_reader.hpp"
#include "drop_in/mpi_libraries.hpp"
#include "drop_in/own_process.hpp"

namespace weir::drop_in {
namespace {

#if defined(__x86_64__)
constexpr const char* variant_folders[] = {
    "", "glibc-hwcaps/x86-64-v2/", "glibc-hwcaps/x86-64-v3/", "glibc-hwcaps/x86-64-v4/", "haswell/", "x86_64/", "tls/"};
constexpr const char* lib_values[] = {"lib/x86_64-linux-gnu", "lib64", "lib"};
constexpr const char* platform_values[] = {"x86_64", "haswell"};
#else
constexpr const char* variant_folders[] = {"", "aarch64/", "tls/"};
constexpr const char* lib_values[] = {"lib/aarch64-linux-gnu", "lib64", "lib"};
constexpr const char* platform_values[] = {"aarch64"};
#endif

const char* library_path;
const char* program_path;

bool exists(const char* path) { return raw_syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0; }

/// What follows $NAME or ${NAME}, or null.
const char* after_token(const char* text, const char* name) {
    const char* rest = skip_prefix(skip_prefix(text, "$"), name);
    return rest != nullptr ? rest : skip_prefix(skip_prefix(skip_prefix(text, "${"), name), "}");
}

/// Expands a folder or a path, in which $ORIGIN stands for the folder of `owner`, until `accept` returns true. The
/// loader does not reveal its values of $LIB and $PLATFORM, so the usual values are tried.
template <class Accept>
bool any_expansion(const char* start, const char* end, const char* owner, Path& path, Accept accept) {
    for (const char* lib : lib_values) {
        for (const char* platform : platform_values) {
            bool has_guessed = false;
            path.clear();
            for (const char* text = start; text != end && *text != '\0';) {
                const char* rest = nullptr;
                if (rest = after_token(text, "ORIGIN"); rest != nullptr) {
                    base_name(owner) != owner ? path.add(owner, base_name(owner) - 1) : path.add(".");
                } else if (rest = after_token(text, "LIB"); rest != nullptr) {
                    path.add(lib);
                    has_guessed = true;
                } else if (rest = after_token(text, "PLATFORM"); rest != nullptr) {
                    path.add(platform);
                    has_guessed = true;
                } else {
                    rest = text + 1;
                    path.add(text, rest);
                }
                text = rest;
            }
            if (accept()) return true;
            if (!has_guessed) return false;
        }
    }
    return false;
}

/// Tries the plain file before its hardware variants, which this processor may not be able to run.
bool find_in(const char* folders, const char* owner, const char* file, Path& found) {
    return any_entry(folders, [&](const char* start, const char* end) {
        return any_expansion(start, end, owner, found, [&] {
            const std::size_t size = found.add(start == end ? "./" : "/").size();
            for (const char* variant : variant_folders) {
                if (ElfReader(found.truncate(size).add(variant).add(file).c_str()).is_elf()) return true;
            }
            return false;
        });
    });
}

bool find_in_rpaths(Requester each, const char* file, Path& found) {
    while (each.run_path != nullptr || !find_in(each.rpath, each.path, file, found)) {
        const link_map* parent = each.object != nullptr ? parent_of(*each.object) : nullptr;
        if (parent == nullptr && each.parent == nullptr) return false;
        each = parent != nullptr ? requester_of(*parent) : *each.parent;
    }
    return true;
}

bool has_weir_symbol(const char* path) { return ElfReader(path).has_name_with({"weir_fortran_"}); }

/// libmpi and libmpifort show Weir in their symbols, libmpi_abi in its constants, libmpicxx by the libmpi beside it.
bool is_weir(const char* library) {
    constexpr int max_links = 40;
    Path path;
    path.clear().add(library);
    for (int links = 0; links < max_links; ++links) {
        char target[PATH_MAX];
        const long size = raw_syscall(SYS_readlinkat, AT_FDCWD, path.c_str(), +target, sizeof target);
        if (size <= 0) break;
        path.truncate(*target == '/' ? 0 : base_name(path.c_str()) - path.c_str()).add(target, target + size);
    }
    const std::size_t folder = base_name(path.c_str()) - path.c_str();
    if (exists(path.truncate(folder).add(base_name(module_file)).c_str()) || has_weir_symbol(library)) return true;
    const char* soname = mpi_libraries[library_index(library)].soname;
    if (equal(soname, "libmpi_abi.so.1")) return ElfReader(library).has_constant("WEIR_");
    return equal(soname, "libmpicxx.so.12") && has_weir_symbol(path.truncate(folder).add("libmpi.so.12").c_str());
}

/// Where the loader was run as a program, its arguments name the real program, and may replace LD_LIBRARY_PATH.
void read_loader_options() {
    static char bytes[256 << 10];
    const std::size_t size = read_command_line(bytes, sizeof bytes - 2);
    const auto next = [](const char* word) {
        while (*word != '\0') ++word;
        return word + 1;
    };
    for (const char* word = next(bytes); word < bytes + size; word = next(word)) {
        if (skip_prefix(word, "--") == nullptr) {
            program_path = word;
            return;
        }
        if (equal(word, "--library-path")) library_path = next(word);
        if (!equal(word, "--inhibit-cache") && !equal(word, "--list")) word = next(word);
    }
}

}  // namespace

Requester requester_of(const link_map& object) {
    return {*object.l_name != '\0' ? object.l_name : program_path, string_of(object, DT_RPATH),
            string_of(object, DT_RUNPATH), nullptr, &object};
}

void init_search(char* const* environment) {
    library_path = env_value("LD_LIBRARY_PATH", environment);
    program_path = executed_path();
    if (auxv_value(AT_BASE, environment) == 0) read_loader_options();
}

bool find_library(const Requester& requester, const char* wanted, Path& found) {
    if (base_name(wanted) != wanted) {
        return any_expansion(wanted, nullptr, requester.path, found, [&found] { return exists(found.c_str()); });
    }
    return (requester.run_path == nullptr && find_in_rpaths(requester, wanted, found)) ||
           find_in(library_path, program_path, wanted, found) ||
           find_in(requester.run_path, requester.path, wanted, found);
}

bool is_mpi(const char* path) {
    ElfReader file(path);
    return !file.is_elf() || file.has_name_with({"MPI_Init", "mpi_init_", "_ZN3MPI"});
}

LibraryKind choose_library(const char* own_folder, const Requester& requester, const char* wanted, Path& chosen) {
    const bool is_found = find_library(requester, wanted, chosen);
    if (is_found && is_weir(chosen.c_str())) return LibraryKind::weir;
    if ((is_found || find_in_cache(wanted, chosen)) && !is_mpi(chosen.c_str())) return LibraryKind::no_mpi;
    chosen.clear().add(own_folder).add("/").add(mpi_libraries[library_index(wanted)].soname);
    return LibraryKind::other_mpi_or_none;
}

bool find_in_cache(const char* wanted, Path& found) {
    // In every format of the cache, the full paths are strings that end in a zero.
    const long file = open_to_read("/etc/ld.so.cache");
    if (file < 0) return false;
    bool is_found = false;
    char block[4096];
    found.clear();
    for (long count = 0; !is_found && (count = raw_syscall(SYS_read, file, +block, sizeof block)) > 0;) {
        for (const char* byte = block; !is_found && byte < block + count; ++byte) {
            if (*byte != '\0') {
                found.add(byte, byte + 1);
                continue;
            }
            is_found =
                *found.c_str() == '/' && equal(base_name(found.c_str()), wanted) && ElfReader(found.c_str()).is_elf();
            if (!is_found) found.clear();
        }
    }
    raw_syscall(SYS_close, file);
    return is_found;
}

}  // namespace weir::drop_in
