#include "mpiexec/job/drop_in_setup.hpp"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/core/text.hpp"
#include "drop_in/shared_names.hpp"
#include "mpiexec/util/job_failure.hpp"

namespace weir::mpiexec {
namespace {

/// The module in the prefix that this program is in now, wherever that was installed.
std::string find_module() {
    constexpr const char* do_without = "-no-drop-in, if the program was built with Weir";
    const std::string program = own_program(do_without);
    std::string_view prefix = program;
    for (int level = 0; level < 2; ++level) prefix = prefix.substr(0, prefix.rfind('/'));
    std::string module = text("{}/lib{}", prefix, drop_in::module_file);
    if (access(module.c_str(), R_OK) != 0) {
        const std::string trouble = errno == ENOENT ? "is missing" : text("cannot be read: {}", std::strerror(errno));
        throw JobFailure{exit_failure, text("{} {}", module, trouble), text("install Weir again; or {}", do_without)};
    }
    if (prefix.find(':') != std::string_view::npos) {
        throw JobFailure{exit_failure, text("the loader cannot use {}, since its path holds a colon", module),
                         "move Weir to another folder"};
    }
    return module;
}

void append_to_list(std::string& list, std::string_view entry) { list.append(list.empty() ? "" : ":").append(entry); }

}  // namespace

std::string own_program(const char* advice) {
    char program[PATH_MAX];
    if (realpath("/proc/self/exe", program) == nullptr) {
        const char* cause = errno == ENOENT ? "/proc is not mounted" : std::strerror(errno);
        throw JobFailure{exit_failure, text("cannot tell where Weir is installed: {}", cause), advice};
    }
    return program;
}

void enable_drop_in(EnvVars& variables) {
    append_to_list(variables["LD_AUDIT"], find_module());
    // Under any audit module, the tidying up that Valgrind asks of glibc at exit frees what malloc never gave out,
    // and Valgrind blames the program. The user's own options come later, and win.
    variables["VALGRIND_OPTS"].insert(0, "--run-libc-freeres=no ");
}

void disable_drop_in(EnvVars& variables) {
    const auto modules = variables.extract("LD_AUDIT");
    for (const std::string_view module : split_list(modules ? std::string_view(modules.mapped()) : "")) {
        if (!module.ends_with(drop_in::module_file)) append_to_list(variables["LD_AUDIT"], module);
    }
}

}  // namespace weir::mpiexec
