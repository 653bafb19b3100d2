#include "comm/error_handler.hpp"

#include <array>

#include "comm/any_thread_lock.hpp"

namespace weir::comm {

void ErrorHandler::retain() const {
    const AnyThreadLock lock;
    RefCounted::retain();
}

void ErrorHandler::release() const {
    const AnyThreadLock lock;
    RefCounted::release();
}

ErrorHandler& ErrorHandler::predefined(Action action) {
    // On the heap, so that the handlers outlive the destructors that run at exit, which may still call MPI.
    static const auto& handlers = *new std::array{
        make_ref<ErrorHandler>(Action::fatal),
        make_ref<ErrorHandler>(Action::abort),
        make_ref<ErrorHandler>(Action::return_code),
    };
    return *handlers.at(static_cast<std::size_t>(action));
}

}  // namespace weir::comm
