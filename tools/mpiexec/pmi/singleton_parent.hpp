#pragma once

#include <chrono>
#include <string_view>

#include "mpiexec/control/control_message.hpp"
#include "mpiexec/control/line_channel.hpp"

namespace weir::mpiexec {

/// A program that no launcher started, and that has started mpiexec in order to spawn. It stands as the one rank of
/// job 0, though it is mpiexec's parent. After MPI_Finalize it only waits for mpiexec, so that counts as its exit.
class SingletonParent {
public:
    SingletonParent(int socket, MessageHandler handler);

    void reply(std::string_view line);
    void watch(Poller& poller);
    /// Ends it, as any rank of a job that has failed.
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
