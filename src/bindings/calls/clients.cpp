#include "bindings/calls/clients.hpp"

#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "bindings/calls/buffered.hpp"
#include "bindings/diagnosis_edge.hpp"
#include "comm/bonds.hpp"
#include "comm/names.hpp"
#include "comm/port.hpp"
#include "comm/spawn.hpp"
#include "comm/words.hpp"

namespace weir::calls {
namespace {

/// Any thread may begin sessions before a thread level is known, so the lock starts out on.
[[gnu::constructor]] void lock_from_the_start() {
    const Call scope(Call::no_call);
    Call::allow_threads();
}

/// Beginning and ending wait for other processes, and let other threads in meanwhile.
std::unique_lock<std::mutex> one_client_at_a_time() {
    static std::mutex turn;
    const Call::Pause pause;
    return std::unique_lock(turn);
}

/// A forked child inherits the exit handler, and must not act on it.
pid_t own_process = 0;
bool exiting = false;
bool threads_expected = false;

void count_clients(int change) {
    const AnyThreadLock lock;
    client_count += change;
}

/// A session leaves the runtime up, since another may follow. Only the exit shows that none does.
void leave_job_at_exit() {
    if (getpid() != own_process) return;
    static constexpr CallInfo at_exit{"exit", CallInfo::internal};
    const Call scope(at_exit);
    exiting = true;
    if (client_count > 0 || !p2p::engine().running()) return;
    try {
        begin_client(false);
        end_client(true);
    } catch (const std::exception&) {
        p2p::end_for_exception("leave the job");
    }
}

}  // namespace

const char* level_name(int level) {
    switch (level) {
        case MPI_THREAD_SINGLE: return "MPI_THREAD_SINGLE";
        case MPI_THREAD_FUNNELED: return "MPI_THREAD_FUNNELED";
        case MPI_THREAD_SERIALIZED: return "MPI_THREAD_SERIALIZED";
        case MPI_THREAD_MULTIPLE: return "MPI_THREAD_MULTIPLE";
        default: return nullptr;
    }
}

std::optional<int> level_named(std::string_view name) {
    for (const int level : {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE}) {
        if (comm::same_word(name, level_name(level))) return level;
    }
    return std::nullopt;
}

void expect_threads() {
    threads_expected = true;
    Call::allow_threads();
}

void begin_client(bool others_may_come) {
    const std::unique_lock turn = one_client_at_a_time();
    const bool is_first = own_process == 0;
    if (others_may_come) expect_threads();
    if (is_first && !threads_expected) Call::forbid_threads();
    p2p::this_process.acquire(process_observer());
    comm::enter_job(p2p::this_process.job());
    if (is_first) {
        own_process = getpid();
        if (std::atexit(leave_job_at_exit) != 0) throw std::bad_alloc();
        comm::meet_parents();
    }
    count_clients(+1);
}

void end_client(bool is_world) {
    const std::unique_lock turn = one_client_at_a_time();
    const bool final = is_world || exiting;
    if (client_count == 1) {
        flush_buffer(process_buffer());
        // A child that has only sessions has no MPI_Finalize in which to part from its parents.
        if (final) comm::part_from_jobs(nullptr);
        comm::close_name_folder();
        comm::close_all_ports();
    }
    count_clients(-1);
    nothing_to_check = false;
    p2p::this_process.release(final);
}

}  // namespace weir::calls
