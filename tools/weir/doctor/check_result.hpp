#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// What `weir doctor` looks at.
namespace weir::command {

struct CheckResult {
    /// A `note` is something that Weir works round, and a `problem` stops jobs.
    enum class Severity : std::uint8_t { ok, note, problem };

    std::string subject;
    std::string found;
    /// What Weir will do about it, or what the user should.
    std::string consequence;
    Severity severity = Severity::ok;
};
using CheckResults = std::vector<CheckResult>;

CheckResults check_settings();
CheckResults check_limits();
CheckResults check_shared_memory();
CheckResults check_networks();
CheckResults check_launchers();
/// Throws if the file cannot be read. It is never run.
CheckResults check_program(const std::string& name);

}  // namespace weir::command
