#pragma once

#include "base/os/file_descriptor.hpp"
#include "transport/network.hpp"
#include "transport/tcp/address.hpp"

namespace weir::transport::tcp {

/// A listening socket.
struct Listener {
    FileDescriptor socket;
    int port = 0;
    /// The addresses at which other processes may try to connect.
    std::vector<Address> addresses;

    /// Listens on a port within WEIR_PORTS, and on WEIR_IFACE alone if that is set and `scope` is `anywhere`.
    static Listener open(const Settings& settings, ListenScope scope, const std::vector<Interface>& interfaces);
};

void set_option(const FileDescriptor& socket, int level, int option, int value);

}  // namespace weir::transport::tcp
