#pragma once

#include <sys/types.h>

#include "base/core/error.hpp"
#include "bootstrap/launcher.hpp"
#include "p2p/engine.hpp"
#include "p2p/observer.hpp"

namespace weir::p2p {

class ProgressThread;

/// What the launcher said of this process.
struct JobInfo {
    int rank = 0;
    int size = 1;
    int application_number = 0;
    int universe_size = 1;
    /// Random bits that the ranks of the job share.
    std::uint64_t identity = 0;
};

/// This process as a member of its job. It owns the link to the launcher and the engine, and hands the engine what that
/// uses. It has no destructor, since another thread or an exit handler may call MPI while the process exits.
class Process {
public:
    /// The first client joins the job and starts the engine. MPI_Init is one client, and each session is another.
    void acquire(Observer& observer);
    /// If the last client is `final`, this waits until every rank has left and no message is under way, and stops the
    /// engine. Otherwise the engine stays up for a later client.
    void release(bool final);

    [[nodiscard]] Engine& engine() { return engine_; }
    // From the first `acquire` on.
    [[nodiscard]] const JobInfo& job() const { return job_; }
    [[nodiscard]] bootstrap::Launcher& launcher() const { return *launcher_; }
    [[nodiscard]] Observer& observer() const { return *observer_; }

    /// Says why this rank is about to end the job, after its number and host. Weir's mpiexec prints the same words of
    /// many ranks once, and waits for a rank that is still finding its `message`, as in a large program's debug
    /// information.
    void report_failure(FunctionRef<std::string()> message);
    /// Ends every rank of the job with this exit status. It works before the first acquire and after the last release.
    [[noreturn]] void abort_job(int status) noexcept;
    /// The error for a failed allocation: which limit applies, and what holds this rank's memory.
    [[nodiscard]] Error out_of_memory();

private:
    void start_engine();
    void stop_engine();

    Engine engine_;
    bootstrap::Launcher* launcher_ = nullptr;
    Observer* observer_ = nullptr;
    ProgressThread* progress_thread_ = nullptr;
    /// The child of a fork inherits the link to the launcher, and must not use it.
    pid_t pid_ = 0;
    JobInfo job_;
    int clients_ = 0;
    /// The launcher has been told that this rank is done.
    bool finished_ = false;
    /// Freed when memory runs out, so that there is room to say so.
    void* oom_reserve_ = nullptr;
};

inline constinit Process this_process;

/// For code that has no communicator or team to take the engine from.
inline Engine& engine() { return this_process.engine(); }

/// Ends the job for the exception that is being handled, where no call is there to fail. `action` is what could not be
/// done.
// NOLINTNEXTLINE(bugprone-exception-escape): its callers have caught a std::exception.
[[noreturn]] void abort_on_exception(std::string_view action) noexcept;

}  // namespace weir::p2p
