#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "base/memory/alloc_cache.hpp"

namespace weir::coll {

/// A running collective, or a phase of one. It starts when it is called, and may await other Coroutines and its
/// CollContext. A coroutine outlives the call that made it, so it takes every argument but the context by value.
class [[nodiscard]] Coroutine {
public:
    struct promise_type;
    using Handle = std::coroutine_handle<promise_type>;

    struct promise_type : CacheAllocated {
        Coroutine get_return_object() { return Coroutine(Handle::from_promise(*this)); }
        std::suspend_never initial_suspend() noexcept { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { error = std::current_exception(); }

        Handle caller;
        std::exception_ptr error;
    };

    /// A coroutine that is done already, and has no frame.
    Coroutine() = default;
    Coroutine(Coroutine&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
    Coroutine& operator=(Coroutine&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Coroutine() {
        if (handle_) handle_.destroy();
    }

    [[nodiscard]] bool done() const { return !handle_ || handle_.done(); }
    /// Rethrows the exception, if any, that ended the coroutine.
    void check() const {
        if (handle_ && handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    }

    /// Continues a suspended coroutine, and its callers as each one ends. True once the outermost has ended.
    static bool resume(Handle handle) {
        for (; handle; handle = handle.promise().caller) {
            handle.resume();
            if (!handle.done()) return false;
        }
        return true;
    }

    [[nodiscard]] bool await_ready() const { return done(); }
    void await_suspend(Handle caller) const { handle_.promise().caller = caller; }
    void await_resume() const { check(); }

private:
    explicit Coroutine(Handle handle) : handle_(handle) {}

    Handle handle_;
};

}  // namespace weir::coll
