#pragma once

#include <cstdint>

#include "base/memory/ref.hpp"

namespace weir::comm {

/// An MPI error handler. The bindings derive a class for the handlers that call a user's function.
class ErrorHandler : public RefCounted {
public:
    enum class Action : std::uint8_t { fatal, abort, return_code, callback };

    explicit ErrorHandler(Action action) : action_(action) {}

    [[nodiscard]] Action action() const { return action_; }

    /// Both take the AnyThreadLock, since any thread may free a handle while communicators are created and freed.
    void retain() const;
    void release() const;

    /// The handler for an action other than `callback`. Predefined handlers are never destroyed.
    [[nodiscard]] static ErrorHandler& predefined(Action action);

private:
    Action action_;
};

}  // namespace weir::comm
