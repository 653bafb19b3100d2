#include "bootstrap/ancestor_processes.hpp"

#include <cstdlib>

#include "base/core/error.hpp"
#include "base/os/limits.hpp"

namespace weir::bootstrap {

void mark_taken(const char* name) {
    if (std::getenv(name) != nullptr && setenv(name, taken_mark, 1) != 0) fail_system("setenv");
}

unsigned parent_of(unsigned process) {
    return limits::number_after(limits::read_kernel_file(text("/proc/{}/status", process)), "\nPPid:").value_or(0);
}

}  // namespace weir::bootstrap
