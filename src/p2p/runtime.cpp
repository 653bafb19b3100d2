#include "p2p/runtime.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/limits.hpp"
#include "p2p/engine.hpp"
#include "p2p/engine_parts.hpp"

namespace weir::p2p {
namespace {

// Plain pointers, so that nothing is destroyed at exit while another thread or an exit handler may still use it.
bootstrap::Launcher* launcher = nullptr;
std::optional<int> own_rank;
Job job;
int clients = 0;

/// Freed when memory runs out, so that there is room to say so.
void* reserve = nullptr;
constexpr std::size_t reserve_bytes = 32 * kib;

}  // namespace

const Job& acquire_runtime() {
    if (clients == 0) {
        if (launcher == nullptr) launcher = bootstrap::connect().release();
        own_rank = launcher->rank();
        job = {launcher->rank(), launcher->size(), launcher->application_number(), launcher->universe_size()};
        engine().parts = new EngineParts(*launcher, Settings::from_environment());
        reserve = ::operator new(reserve_bytes);
    }
    ++clients;
    return job;
}

void release_runtime() {
    if (--clients > 0) return;
    EngineParts& parts = *engine().parts;
    parts.standstill.finishing = true;
    parts.loop.wait_until([&] { return parts.standstill.job_finished(); },
                          [](FunctionRef<void(Request&)> /*visit*/) {});
    parts.protocol.sender.close();
    parts.protocol.receiver.close();
    delete std::exchange(engine().parts, nullptr);
    ::operator delete(std::exchange(reserve, nullptr));
    const std::unique_ptr<bootstrap::Launcher> leaving(std::exchange(launcher, nullptr));
    leaving->finish();
}

std::optional<int> known_rank() noexcept { return own_rank; }

void abort_job(int status) noexcept {
    std::fflush(stdout);
    if (launcher != nullptr) launcher->abort(status);
    _exit(status);
}

Error out_of_memory() {
    ::operator delete(std::exchange(reserve, nullptr));
    const auto in_use = [](std::string_view key) { return size_text(limits::process_status(key).value_or(0) * kib); };
    std::string cause = "out of memory: ";
    std::string advice;
    if (const std::optional<Count> limit = limits::address_space()) {
        cause += text("ulimit -v allows {}, and the process holds {}", size_text(*limit), in_use("VmSize:"));
        advice = "raise ulimit -v";
    } else if (const std::optional<Count> data_limit = limits::data_segment()) {
        cause += text("ulimit -d allows {}, and the process holds {}", size_text(*data_limit), in_use("VmData:"));
        advice = "raise ulimit -d";
    } else {
        cause += text("the host has {}, and the process holds {}", size_text(limits::host_memory()), in_use("VmSize:"));
        advice = "run with more memory for each rank";
    }
    if (engine().parts != nullptr) {
        const Budget& budget = engine().budget();
        cause += text(
            "; messaging holds {} of its budget of {} (WEIR_MEMORY), and the program and its MPI objects "
            "hold the rest",
            budget.holders(), size_text(budget.limit()));
        advice += ", free requests, datatypes and communicators that are done with, or lower WEIR_MEMORY";
    }
    return {ErrorClass::no_mem, cause, advice};
}

}  // namespace weir::p2p
