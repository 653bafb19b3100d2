#pragma once

#include <cstdio>
#include <cstdlib>

#include "p2p/process.hpp"

namespace weir::diagnosis {

/// Ends the job because `lost` cannot be reached. If `lost` is `self`, this rank can make no more connections.
[[noreturn]] inline void abort_for_lost_peer(ProcessId self, ProcessId lost, std::string_view cause) {
    // The launcher knows why a rank has gone, so it gets this long to end the job first, with that rank's exit code.
    constexpr os::Nanoseconds launcher_grace_time = 2 * os::second;
    const std::string prefix = text("weir: rank {} on {}: {}", self.rank, os::host_name(), Call::name());
    if (lost == self) {
        print_stderr(text("{} cannot make a connection, so the job ends\n  cause: {}\n", prefix, cause));
    } else {
        std::fflush(stdout);
        for (const os::Nanoseconds end = os::now() + launcher_grace_time; os::now() < end;)
            os::sleep_for(100 * os::millisecond);
        print_stderr(
            text("{} cannot reach rank {}{}, so the job ends\n  cause: {}\n"
                 "  try:   look at that host, its firewall (WEIR_PORTS) and the interface in use (WEIR_IFACE)\n",
                 prefix, lost.rank, lost.job == self.job ? "" : " of a connected job", cause));
    }
    p2p::this_process.abort_job(EXIT_FAILURE);
}

}  // namespace weir::diagnosis
