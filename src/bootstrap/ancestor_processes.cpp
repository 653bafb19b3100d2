#include "bootstrap/ancestor_processes.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/core/error.hpp"

namespace weir::bootstrap {

void mark_taken(const char* name) {
    if (std::getenv(name) != nullptr && setenv(name, taken_mark, 1) != 0) fail_system("setenv");
}

unsigned parent_of(unsigned process) {
    return read_proc_number(text("/proc/{}/status", process), "\nPPid:", 10).value_or(0);
}

std::string read_proc_file(const std::string& path) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
    std::string contents;
    if (file == nullptr) return contents;
    char chunk[1024];
    while (const std::size_t count = std::fread(chunk, 1, sizeof chunk, file.get())) contents.append(chunk, count);
    return contents;
}

std::optional<unsigned> read_proc_number(const std::string& path, const char* label, int base) {
    const std::string contents = read_proc_file(path);
    const std::size_t at = contents.find(label);
    if (at == std::string::npos) return std::nullopt;
    return static_cast<unsigned>(std::strtoul(&contents[at + std::strlen(label)], nullptr, base));
}

}  // namespace weir::bootstrap
