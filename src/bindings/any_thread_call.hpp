#pragma once

#include "base/call.hpp"
#include "comm/any_thread_lock.hpp"

namespace weir::bindings {

using comm::AnyThreadLock;

/// Takes the place of a Call in the functions that are thread-safe at every thread level. Another thread may be inside
/// the engine with no lock meanwhile, so such a function touches only what the AnyThreadLock guards, and is not
/// reported to the call observer.
class AnyThreadCall {
public:
    explicit AnyThreadCall(const CallInfo& info) { info_ = &info; }
    AnyThreadCall(const AnyThreadCall&) = delete;
    AnyThreadCall& operator=(const AnyThreadCall&) = delete;
    ~AnyThreadCall() { info_ = nullptr; }

    /// Null unless the calling thread, which must hold the AnyThreadLock, is in an AnyThreadCall.
    [[nodiscard]] static const CallInfo* info() { return info_; }

private:
    static inline const CallInfo* info_ = nullptr;
    AnyThreadLock lock_;
};

}  // namespace weir::bindings
