#pragma once

// What libmpi does for libmpifort beyond the standard's functions. Each of them has a C++ runtime of its own, so no
// exception passes between the two.

#include "base/call.hpp"
#include "bindings/export.hpp"

namespace weir::fortran {

/// The contiguous copies of a nonblocking call's array sections.
class SectionCopies {
public:
    SectionCopies() = default;
    SectionCopies(const SectionCopies&) = delete;
    SectionCopies& operator=(const SectionCopies&) = delete;
    virtual ~SectionCopies() = default;

    /// From the sections, before each start.
    virtual void copy_in() noexcept = 0;
    /// To the sections that the call writes, after each completion.
    virtual void copy_out() noexcept = 0;
};

/// The kind of object whose handler hears of a call's errors.
enum class ErrorObjectKind : char { none, comm, win, file, session };
enum class SectionFault : char { none, too_short, must_be_contiguous, no_memory };

}  // namespace weir::fortran

extern "C" {

/// Says that this thread is about to pass an argument from Fortran. It gives what was announced before.
WEIR_EXPORT const void* weir_fortran_announce(const void* argument);

/// Hands the copies to the request, which deletes them. If that fails, they are leaked, as the operation uses them.
WEIR_EXPORT int weir_fortran_attach(int* request, weir::fortran::SectionCopies* copies);

/// Raises the error, as `function` would have, and gives its code.
WEIR_EXPORT int weir_fortran_refuse(const weir::CallInfo& function, weir::fortran::ErrorObjectKind kind, int handle,
                                    weir::fortran::SectionFault fault);
}
