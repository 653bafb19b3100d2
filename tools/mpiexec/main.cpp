#include <csignal>
#include <cstdio>

#include "base/text.hpp"
#include "mpiexec/failure.hpp"
#include "mpiexec/inheritance.hpp"
#include "mpiexec/job.hpp"
#include "mpiexec/options.hpp"
#include "mpiexec/supervisor.hpp"

namespace weir::mpiexec {
namespace {

int launch(std::span<char* const> words) {
    const Options options = parse_options(words);
    if (!options.answer.empty()) {
        if (std::fputs(options.answer.c_str(), stdout) < 0 || std::fflush(stdout) != 0) fail_call("writing");
        return 0;
    }
    const Job job(options);
    const Inheritance inheritance;
    int status = 0;
    bool ended_by_keyboard = false;
    {
        Supervisor supervisor(job, inheritance, options.grace);
        status = supervisor.run();
        ended_by_keyboard = supervisor.ended_by_keyboard();
    }
    // A shell leaves its loop or script on Ctrl-C only if the command died of the signal.
    if (ended_by_keyboard && inheritance.restore()) std::raise(SIGINT);
    return status;
}

}  // namespace
}  // namespace weir::mpiexec

int main(int count, char** words) {
    try {
        return weir::mpiexec::launch({words + 1, words + count});
    } catch (...) {
        const weir::mpiexec::Failure failure = weir::mpiexec::current_failure();
        weir::say(failure.message());
        return failure.status;
    }
}
