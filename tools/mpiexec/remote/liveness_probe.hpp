#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <tuple>

#include "mpiexec/util/string_list.hpp"

namespace weir::mpiexec {

/// Where the process at the other end of a link is. When that process is silent, this host's kernel can still tell one
/// that is stopped from a host that is gone.
struct LivenessProbe {
    /// Names the kernel, and the namespace in which `process` counts. Empty if that is not known.
    std::string kernel;
    int process = 0;
    /// The addresses that its host may have on the remote shell's connection.
    StringList addresses;

    /// This process, with the addresses of all its host's interfaces.
    static LivenessProbe own();

    /// Whether it is on this kernel, and stopped by a signal or a debugger.
    [[nodiscard]] bool is_stopped() const;
    /// How long ago its host last answered on any TCP connection. A kernel acknowledges what it is sent, whatever its
    /// processes do. Nothing if there is no connection, or if it is on this kernel.
    [[nodiscard]] std::optional<std::chrono::milliseconds> host_silence() const;

    auto fields() { return std::tie(kernel, process, addresses); }
};

/// For a relay: keeps only the addresses of the connection by which it was started, where sshd or Slurm tells them.
/// Then a second network does not hide that the remote shell's is cut.
void narrow_to_login_link(LivenessProbe& parent, LivenessProbe& own, bool by_srun);

}  // namespace weir::mpiexec
