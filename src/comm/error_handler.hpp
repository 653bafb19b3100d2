#pragma once

#include <cstdint>

#include "base/memory/ref.hpp"

namespace weir::comm {

/// What becomes of a failure. The edge derives a class from it for the handlers that call the user.
class ErrorHandler : public RefCounted {
public:
    enum class Action : std::uint8_t { fatal, abort, return_code, callback };

    explicit ErrorHandler(Action action) : action_(action) {}

    [[nodiscard]] Action action() const { return action_; }

    /// These take the AnyThreadLock, since any thread may free a handle while communicators come and go.
    void retain() const;
    void release() const;

    /// The one handler for each action but `callback`. They are never destroyed.
    [[nodiscard]] static ErrorHandler& predefined(Action action);

private:
    Action action_;
};

}  // namespace weir::comm
