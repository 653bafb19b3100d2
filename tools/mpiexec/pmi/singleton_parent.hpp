#pragma once

#include <chrono>
#include <string_view>

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/control/line_channel.hpp"

namespace weir::mpiexec {

/// A singleton (an MPI program without a launcher) that has started mpiexec in order to spawn. It is mpiexec's parent,
/// and the one rank of job 0. Its MPI_Finalize counts as its exit, since it then only waits for mpiexec.
class SingletonParent {
public:
    SingletonParent(int socket, MessageHandler handler);

    void reply(std::string_view line);
    void watch(Poller& poller);
    /// Ends the singleton like any rank of a failed job: with SIGTERM, then SIGKILL.
    void end(std::chrono::milliseconds sigkill_delay) const;

private:
    void handle(std::string_view line);
    [[nodiscard]] bool is_alive() const { return getppid() == pid_; }

    LineChannel channel_;
    MessageHandler handler_;
    pid_t pid_ = getppid();
    bool finalized_ = false;
    bool exit_reported_ = false;
};

}  // namespace weir::mpiexec
