#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/core/error.hpp"
#include "base/memory/ref.hpp"

namespace weir::bindings {

/// An Error with what only the edge knows of it.
class CallError : public Error {
public:
    CallError(const Error& error, Ref<RefCounted> owner);

    /// The object whose handler hears of it, in place of the call's own.
    Ref<RefCounted> owner;
    /// The code to report, if the user chose it.
    std::optional<int> code;
    /// Whether the user asked for the handler to be called, in which case the call itself succeeds.
    bool requested = false;
};

[[noreturn]] void fail_with_code(int code, const char* callback);

/// A new code of the error's class. While it is among the latest, its string is the cause, after `call` if given.
int error_code(const Error& error, std::string_view call = {});

/// The class as the ABI numbers it.
int class_code(ErrorClass error_class);

// These throw for a number that is no error code.
int class_of(int code);
std::string error_string(int code);

/// As in "MPI_ERR_TRUNCATE". It describes any number.
std::string class_name(int code);

// The user's own classes, codes and strings. The caller holds the AnyThreadLock.
int add_error_class();
int add_error_code(int error_class);
void add_error_string(int code, std::string_view string);
void remove_error_class(int error_class);
void remove_error_code(int code);
void remove_error_string(int code);

/// The value of MPI_LASTUSEDCODE.
int last_used_code();

}  // namespace weir::bindings
