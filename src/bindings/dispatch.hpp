#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "base/call.hpp"
#include "base/count.hpp"
#include "bindings/error_handlers.hpp"
#include "mpi_types.h"

namespace weir::bindings {

/// How an error's text shows an argument.
enum class Shown : std::uint8_t { number, rank, tag, comm, datatype, op, win, file, text };

struct Argument {
    Argument(const char* name, Shown shown, Count value) : name(name), shown(shown), value(value) {}
    Argument(const char* name, Shown shown, const char* string) : name(name), shown(shown), string(string) {}

    const char* name;
    Shown shown;
    union {
        Count value;
        const char* string;
    };
};

/// What is left to do about a failure that did not end the job.
struct Verdict {
    /// The user's handler, if it is to be called with `handle` and `code`.
    UserHandler::Function* handler;
    std::intptr_t handle;
    int code;
    /// What the call returns.
    int result;
};

/// Decides on the exception that is being handled, and ends the job if the error handler is a fatal one.
[[gnu::cold]] Verdict judge(const CallInfo& function, Blame blame, std::initializer_list<Argument> arguments);

/// The same for an AnyThreadCall.
[[gnu::cold]] Verdict judge_on_any_thread(const CallInfo& function, Blame blame,
                                          std::initializer_list<Argument> arguments);

/// Calls the user's handler, if any. It runs with no lock held and nothing to unwind, so it may throw or jump out.
[[gnu::cold]] int deliver(Verdict verdict);

std::string host_name();

}  // namespace weir::bindings
