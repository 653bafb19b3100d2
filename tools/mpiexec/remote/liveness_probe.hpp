#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <tuple>

#include "mpiexec/util/string_list.hpp"

namespace weir::mpiexec {

/// Identifies the peer process of a link. When the peer is silent, this host's kernel can still tell a stopped process
/// from a host that is gone.
struct LivenessProbe {
    /// Identifies the peer's kernel and the PID namespace of `process`. Empty if unknown.
    std::string kernel;
    int process = 0;
    /// The addresses that the peer's host may have on the remote shell's connection.
    StringList addresses;

    /// Describes this process, with the addresses of all interfaces but loopback.
    static LivenessProbe own();

    /// Whether the peer runs on this kernel, and is stopped by a signal or a debugger.
    [[nodiscard]] bool is_stopped() const;
    /// How long ago the peer's host last answered on any TCP connection; a kernel acknowledges data whatever its
    /// processes do. Returns nothing if there is no connection, or if the peer runs on this kernel.
    [[nodiscard]] std::optional<std::chrono::milliseconds> host_silence() const;

    auto fields() { return std::tie(kernel, process, addresses); }
};

/// For a relay: keeps only the addresses of the connection that started the relay, where sshd or Slurm gives them.
/// A second network then cannot hide a cut in the remote shell's network.
void narrow_to_login_link(LivenessProbe& parent, LivenessProbe& own, bool by_srun);

}  // namespace weir::mpiexec
