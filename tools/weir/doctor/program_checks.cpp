#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/core/error.hpp"
#include "base/os/file_descriptor.hpp"
#include "weir/doctor/check_result.hpp"
#include "weir/doctor/mapped_elf.hpp"
#include "weir/output.hpp"
#include "weir/program_paths.hpp"

namespace weir::command {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string, std::less<>>;
/// Each library's soname, and its file: empty if the loader finds none.
using Libraries = std::map<std::string, std::string, std::less<>>;

/// Under ldd, the system's loader follows the program's search paths, and runs none of the program's code.
std::string output_of_ldd(std::string program) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) fail_system("pipe2");
    const FileDescriptor reading(ends[0]);
    FileDescriptor writing(ends[1]);
    std::string ldd = "ldd";
    char* argv[] = {ldd.data(), program.data(), nullptr};
    pid_t process = 0;
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) throw std::bad_alloc();
    int error = posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    if (error == 0) error = posix_spawnp(&process, argv[0], &actions, nullptr, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail(ErrorClass::other, "cannot start ldd: {}", std::strerror(error));
    writing.close();
    std::string output;
    char chunk[4096];
    for (ssize_t count = 0; (count = read(reading.number(), chunk, sizeof chunk)) != 0; output.append(chunk, count)) {
        if (count < 0) fail_system("reading from ldd");
    }
    int status = 0;
    if (waitpid(process, &status, 0) != process) fail_system("waitpid");
    if (status != 0) fail(ErrorClass::other, "ldd cannot list the libraries of {}: {}", program, printable(output));
    return output;
}

/// Parses ldd's lines, such as "libm.so.6 => /lib/libm.so.6 (0x7f00)", "libx.so => not found" and "/opt/y.so (0x7f00)".
Libraries libraries_of(const fs::path& program) {
    const std::string output = output_of_ldd(fs::absolute(program));
    Libraries libraries;
    for (std::string_view rest = output; !rest.empty();) {
        std::string_view line = take_field(rest, '\n');
        if (!line.starts_with('\t')) continue;
        const std::size_t address = line.rfind(" (0x");
        line = line.substr(0, address).substr(1);
        if (const std::size_t arrow = line.find(" => "); arrow != std::string_view::npos) {
            libraries.emplace(line.substr(0, arrow), address != std::string_view::npos ? line.substr(arrow + 4) : "");
        } else if (line.starts_with('/')) {
            libraries.emplace(fs::path(line).filename(), line);
        }
    }
    return libraries;
}

bool is_mpi_library(std::string_view soname) {
    const std::string_view stem = take_field(soname, '.');
    constexpr std::string_view stems[] = {"libmpi",      "libmpich",  "libmpifort", "libmpichfort",
                                          "libmpichf90", "libmpicxx", "libmpichcxx"};
    return stem.starts_with("libmpi_") || std::ranges::count(stems, stem) > 0;
}

bool is_mpi_symbol(std::string_view symbol) {
    constexpr std::string_view starts[] = {"MPI", "PMPI", "mpi", "pmpi", "ompi_", "__mpi", "__pmpi", "I_MPI"};
    return symbol.find("3MPI") != std::string_view::npos ||
           std::ranges::any_of(starts, [&](std::string_view start) { return symbol.starts_with(start); });
}

std::string vendor_of(std::string_view soname, const std::string& file) {
    if (soname.starts_with("libmpi_abi.")) return "the standard ABI";
    if (!file.empty()) {
        // MPIs that derive from MPICH hold MPICH's name too, and so come first.
        constexpr std::pair<const char*, const char*> marks[] = {
            {"WEIR_MEMORY", "Weir"},    {"Intel(R) MPI Library", "Intel MPI"},
            {"MVAPICH", "MVAPICH"},     {"CRAY MPICH", "Cray MPICH"},
            {"MPICH Version", "MPICH"}, {"Open MPI", "Open MPI"}};
        const MappedElf library(file);
        for (const auto& [mark, vendor] : marks) {
            if (library.bytes().find(mark) != std::string_view::npos) return vendor;
        }
    }
    if (soname.ends_with(".so.40") || soname.ends_with(".so.20")) return "Open MPI";
    if (soname.starts_with("libmpich")) return "MPICH";
    if (soname.ends_with(".so.0")) return "MVAPICH";
    return soname.ends_with(".so.12") ? "MPICH, Intel MPI or another with their ABI" : "an MPI that Weir does not know";
}

std::string abbreviated_list(const Names& names) {
    constexpr std::size_t most = 12;
    std::vector<std::string> shown(names.begin(), names.end());
    shown.resize(std::min(most, shown.size()));
    return joined(shown) + (names.size() > most ? text(" and {} more", names.size() - most) : "");
}

/// What a program and its libraries, other than the MPI's own, need from an MPI.
struct Requirements {
    Names sonames;
    Names symbols;
    Names missing_libraries;

    Requirements(const MappedElf& program, const Libraries& libraries) {
        Names defined;
        Names seen;
        add(program, libraries, defined, seen);
        std::erase_if(symbols, [&](const std::string& symbol) { return defined.contains(symbol); });
    }

private:
    void add(const MappedElf& file, const Libraries& libraries, Names& defined, Names& seen) {
        for (const std::string_view symbol : file.imports()) {
            if (is_mpi_symbol(symbol)) symbols.emplace(symbol);
        }
        for (const std::string_view symbol : file.definitions()) {
            if (is_mpi_symbol(symbol)) defined.emplace(symbol);
        }
        for (const std::string_view needed : file.needed()) {
            const std::string soname = fs::path(needed).filename();
            const auto found = libraries.find(soname);
            if (is_mpi_library(soname)) {
                sonames.insert(soname);
            } else if (found != libraries.end() && found->second.empty()) {
                missing_libraries.insert(soname);
            } else if (found != libraries.end() && seen.insert(soname).second) {
                add(MappedElf(found->second), libraries, defined, seen);
            }
        }
    }
};

CheckResult cannot_run(std::string cause, std::string advice) {
    return {"Weir can run it", "no: " + std::move(cause), std::move(advice), CheckResult::Severity::problem};
}

CheckResult check_compatibility(const fs::path& path, Requirements required) {
    const std::string build_again = "Build it again with Weir's mpicc, mpicxx or mpifort.";
    const fs::path folder = own_prefix() / "lib";
    Names foreign;
    for (const std::string& soname : required.sonames) {
        if (!fs::exists(folder / soname)) {
            foreign.insert(soname);
            continue;
        }
        // A library of language bindings brings libmpi along.
        for (const fs::path& file :
             {folder / soname, folder / (soname.starts_with("libmpi_abi") ? soname : "libmpi.so.12")}) {
            const MappedElf library(file);
            for (const std::string_view symbol : library.definitions()) required.symbols.erase(std::string(symbol));
        }
    }
    if (!foreign.empty()) return cannot_run(text("Weir has no {}", abbreviated_list(foreign)), build_again);
    if (!required.missing_libraries.empty()) {
        return cannot_run(text("the loader does not find {}", abbreviated_list(required.missing_libraries)),
                          "Install it, or add its folder to LD_LIBRARY_PATH.");
    }
    if (!required.symbols.empty())
        return cannot_run(text("Weir lacks {}", abbreviated_list(required.symbols)), build_again);
    if ((fs::status(path).permissions() & (fs::perms::set_uid | fs::perms::set_gid)) != fs::perms::none) {
        return {"Weir can run it", "only if it finds Weir by itself",
                "It is setuid or setgid, so the loader lets nothing take the place of its MPI.",
                CheckResult::Severity::note};
    }
    return {"Weir can run it", "yes", text("Start it with {}.", (own_prefix() / "bin/mpiexec").string())};
}

CheckResults check_without_mpi_library(const MappedElf& program) {
    for (const unsigned table : {SHT_DYNSYM, SHT_SYMTAB}) {
        if (std::ranges::count(program.definitions(table), "PMPI_Init") == 0) continue;
        return {
            {"built for", "an MPI that is linked into it"},
            cannot_run("only a shared library can be replaced", "Link it again with Weir's mpicc, mpicxx or mpifort.")};
    }
    return {{"built for", "no MPI that its file names",
             "If it loads one later, as Python does for mpi4py, give weir doctor the module that it loads.",
             CheckResult::Severity::note}};
}

}  // namespace

CheckResults check_program(const std::string& name) {
    const bool is_path = name.find('/') != std::string::npos || fs::exists(name);
    const fs::path path = is_path ? fs::path(name) : find_on_path(name).value_or(name);
    const MappedElf program(path);
    if (program.bytes().starts_with("#!")) {
        return {{"built for", "it is a script", "Give weir doctor the program that it starts.",
                 CheckResult::Severity::note}};
    }
    if (!program.is_elf()) fail(ErrorClass::other, "{} is neither a program nor a library", name);
    if (!program.same_architecture(MappedElf(own_program()))) {
        return {cannot_run("it is for another kind of processor", "Build it again on this host.")};
    }
    if (program.needed().empty()) return check_without_mpi_library(program);

    const Libraries libraries = libraries_of(path);
    const Requirements required(program, libraries);
    if (required.sonames.empty() && required.missing_libraries.empty()) return check_without_mpi_library(program);
    if (required.sonames.empty()) return {check_compatibility(path, required)};

    // The library of the C interface best identifies the vendor. It sorts first, and every binding library needs it.
    const auto first =
        std::ranges::find_if(libraries, [](const auto& library) { return is_mpi_library(library.first); });
    const auto& [soname, file] =
        first != libraries.end() ? *first : Libraries::value_type(*required.sonames.begin(), "");
    return {
        {"built for", vendor_of(soname, file)},
        {"asks for", abbreviated_list(required.sonames),
         file.empty() ? text("The loader finds no {} by itself.", soname) : text("By itself it would load {}.", file)},
        check_compatibility(path, required)};
}

}  // namespace weir::command
