#pragma once

#include <map>

#include "base/core/function_ref.hpp"
#include "transport/tcp/tcp_transport.hpp"

namespace weir::transport {

/// The processes of other jobs, which come over TCP with a key of this process's own.
class RemoteJobs {
public:
    RemoteJobs(ProcessId self, ListenScope scope, const Settings& settings, Budget& budget);

    [[nodiscard]] tcp::TcpTransport& network() { return network_; }

    [[nodiscard]] std::string contact_address() const;
    ProcessId add_process(std::string_view contact);
    /// Why the process cannot be reached any more, if that is so.
    [[nodiscard]] std::optional<std::string> loss_of(ProcessId process) const;

    /// For a process that the hub has reported lost. True if it has ended in good order.
    bool record_exit(ProcessId process);
    /// Drops all that is known of each such process, if `drop_channel` has freed its channel.
    void forget_exited(FunctionRef<bool(ProcessId)> drop_channel);

    /// Delivers what was sent, and says that this process ends in good order.
    void leave(FrameHandler& handler);

private:
    ProcessId self_;
    os::Nanoseconds leave_timeout_;
    std::map<ProcessId, std::string> addresses_;
    std::vector<ProcessId> exited_;
    tcp::TcpTransport network_;
};

}  // namespace weir::transport
