#pragma once

#include "base/os/file_descriptor.hpp"
#include "transport/network.hpp"
#include "transport/tcp/address.hpp"

namespace weir::transport::tcp {

/// A socket that takes connections.
struct Listener {
    FileDescriptor socket;
    int port = 0;
    /// Those at which others may try it.
    std::vector<Address> addresses;

    /// On WEIR_IFACE if that is set and `scope` allows it, and within WEIR_PORTS.
    static Listener open(const Settings& settings, ListenScope scope, const std::vector<Interface>& interfaces);
};

void set_option(const FileDescriptor& socket, int level, int option, int value);

}  // namespace weir::transport::tcp
