#include "bindings/calls/environment.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <ctime>

#include "bindings/calls/attributes.hpp"
#include "bindings/calls/buffered.hpp"
#include "bindings/calls/clients.hpp"
#include "bindings/dispatch.hpp"
#include "bindings/phase.hpp"
#include "comm/bonds.hpp"
#include "comm/spawn.hpp"
#include "evidence/place.hpp"
#include "p2p/runtime.hpp"

namespace weir::calls {
namespace {

int provided_level = MPI_THREAD_SINGLE;
pthread_t main_thread;

/// The clock is the same for all ranks of a host, and never steps.
double read_clock(int (*read)(clockid_t, timespec*)) {
    timespec time{};
    read(CLOCK_MONOTONIC, &time);  // It fails only for an unknown clock or a bad address.
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

int initialize(int required) {
    if (phase == Phase::running) {
        throw Error(ErrorClass::other, "MPI is initialised already", "ask MPI_Initialized first");
    }
    if (phase == Phase::finalized) fail(ErrorClass::other, "MPI cannot be initialised again after MPI_Finalize");
    if (level_name(required) == nullptr) fail(ErrorClass::arg, "required is {}, which is no thread level", required);

    begin_client(required == MPI_THREAD_MULTIPLE);
    comm::make_world();
    const AnyThreadLock lock;
    provided_level = required;
    main_thread = pthread_self();
    phase = Phase::running;
    return required;
}

void finalize() {
    if (phase != Phase::running) refuse_outside_mpi();
    delete_attributes_of_predefined_objects();
    detach_buffer(comm::self().attached_buffer);
    detach_buffer(comm::world().attached_buffer);
    comm::part_from_jobs(nullptr);
    {
        const AnyThreadLock lock;
        phase = Phase::finalized;
    }
    comm::parent() = nullptr;
    comm::destroy_world();
    end_client(true);
}

int thread_level() { return phase != Phase::running && Call::threaded() ? MPI_THREAD_MULTIPLE : provided_level; }

bool is_main_thread() {
    return phase == Phase::before_init ? gettid() == getpid() : pthread_equal(pthread_self(), main_thread) != 0;
}

void abort_with(int code) {
    const evidence::Place place = evidence::caller();
    p2p::this_process.report_failure([&] {
        return text("the program called MPI_Abort with the error code {}\n  at:    {}\n", code,
                    evidence::place_text(place));
    });
    p2p::this_process.abort_job(code);
}

void call_error_handler(int code) {
    std::string cause = text("the program raised the error code {}", code);
    try {
        if (const std::string string = error_string(code); !string.empty()) cause += ": " + string;
    } catch (const Error&) {
        // Programs raise numbers of their own too, which have no string.
    }
    Failure failure(Error(ErrorClass::other, cause), nullptr);
    failure.code = code;
    failure.requested = true;
    throw failure;
}

double seconds_now() { return read_clock(clock_gettime); }

double clock_resolution() { return read_clock(clock_getres); }

}  // namespace weir::calls

namespace weir::bindings {

comm::Info& environment_info() {
    static const auto& info = *new Ref<comm::Info>(new comm::Info);
    if (info->size() == 0) comm::describe_process(*info, {}, MPI_MAX_INFO_VAL - 1);
    if (phase == Phase::running && info->find("maxprocs") == nullptr) {
        info->set("thread_level", calls::level_name(calls::provided_level));
        info->set("mpi_initial_errhandler", comm::name_of(comm::startup().error_action));
        info->set(comm::memory_kinds_key, comm::startup().memory_kinds);
        info->set("maxprocs", std::to_string(comm::job().size));
    }
    return *info;
}

}  // namespace weir::bindings
