#pragma once

#include "base/call.hpp"
#include "comm/any_thread_lock.hpp"

namespace weir::bindings {

using comm::AnyThreadLock;

/// The scope of a call that is thread-safe at every thread level, in place of a Call. Another thread may be inside the
/// engine with no lock meanwhile, so such a call touches only what the AnyThreadLock guards, and no watcher hears of
/// it.
class AnyThreadCall {
public:
    explicit AnyThreadCall(const CallInfo& info) { info_ = &info; }
    AnyThreadCall(const AnyThreadCall&) = delete;
    AnyThreadCall& operator=(const AnyThreadCall&) = delete;
    ~AnyThreadCall() { info_ = nullptr; }

    /// For a holder of the AnyThreadLock. Null unless that thread is in such a call.
    [[nodiscard]] static const CallInfo* info() { return info_; }

private:
    static inline const CallInfo* info_ = nullptr;
    AnyThreadLock lock_;
};

}  // namespace weir::bindings
